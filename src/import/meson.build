subdir('chrome')
subdir('json')
subdir('pickle')
subdir('vendor')

import_sources = chrome_sources + json_sources + pickle_sources + vendor_sources + files(
  'checks.c', 'collective.c', 'formats.c', 'import.c', 'input.c', 'paths.c', 'sink.c', 'sink_rows.c',
  'sink_threads.c', 'unpack.c', 'vocabulary.c', 'xla_details.c')
import_needs = [
  cc.find_library('zstd', static: true),
  cc.find_library('sqlite3', static: true),
  cc.find_library('m'),
  cc.find_library('dl'),
]

importing = declare_dependency(
  dependencies: [store] + import_needs,
  link_with: static_library('import', import_sources, c_args: wrapping_sums, dependencies: [store] + import_needs))
