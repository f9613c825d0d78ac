# Numbers from a damaged file may be anything, and adding them up must stay defined.
wrapping_sums = ['-fwrapv']

subdir('summary/steps')
subdir('query')

store_sources = step_summary_sources + query_sources + files(
  'convert.c', 'copy.c', 'cursor.c', 'database.c', 'demangle.c', 'folder.c', 'json.c', 'manifest.c', 'manifest_file.c',
  'join.c', 'names.c', 'parquet_reader.c', 'parquet_writer.c', 'profile.c', 'recover.c', 'regroup.c', 'row_list.c', 'schema.c',
  'segments.c', 'sorter.c', 'spool.c', 'spool_filter.c', 'spool_folder.c', 'spool_stream.c',
  'summary/calls.c', 'summary/devices.c', 'summary/gaps.c', 'summary/kernels.c', 'summary/quantiles.c',
  'summary/call_tree.c', 'summary/causes.c', 'summary/collectives.c', 'summary/exposure.c', 'summary/derive.c', 'summary/history.c',
  'summary/host.c', 'summary/origins.c', 'summary/ranges.c', 'summary/sweep.c', 'source_lines.c', 'stack_tree.c',
  'summary/families.c', 'summary/summary.c', 'summary/survey.c')
subdir('summary/delays')
subdir('summary/spots')
foreach folder : ['cpu', 'flops', 'io', 'memory', 'metrics', 'nvtx', 'pycalls', 'zoom']
  subdir(folder)
endforeach
store_needs = [base, duckdb, jansson, threads, cc.find_library('iberty', static: true)]

store = declare_dependency(
  dependencies: store_needs,
  link_with: static_library('store', store_sources, c_args: wrapping_sums, dependencies: store_needs))
