# With gcc it is only compiled, which keeps it from rotting.
if cc.get_id() == 'clang'
  fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
  executable('fuzz_import', 'fuzz_import.c', import_sources, store_sources, analyze_sources, diagnose_sources,
    report_sources,
    '../../../src/base/intern.c', '../../../src/base/text.c', '../../../src/base/units.c',
    c_args: fuzz_flags + wrapping_sums, link_args: fuzz_flags, dependencies: store_needs + import_needs,
    build_rpath: duckdb_dir, build_by_default: false)
  executable('fuzz_pickle', 'fuzz_pickle.c', '../../../src/import/pickle/parser.c', '../../../src/import/pickle/values.c',
    c_args: fuzz_flags, link_args: fuzz_flags, dependencies: base, build_by_default: false)
else
  static_library('fuzz_import', 'fuzz_import.c', 'fuzz_pickle.c', dependencies: [importing, report])
endif

subdir('json')
subdir('vendor')
