store_fixtures = static_library('store_fixtures', 'capture.c', 'fuzz_spool.c', dependencies: [report, cmocka])

foreach name : ['damage', 'demangle', 'findings', 'gpu_views', 'python_views', 'spool', 'text_and_units', 'text_report', 'zoom']
  test('store_' + name,
    executable('test_' + name, 'test_' + name + '.c',
      link_with: store_fixtures, dependencies: [report, cmocka], build_rpath: duckdb_dir),
    timeout: 120)
endforeach

if cc.get_id() == 'clang'
  spool_fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
  executable('fuzz_spool', 'fuzz_spool.c', store_sources, analyze_sources, diagnose_sources,
    report_sources,
    '../../../src/base/text.c', '../../../src/base/units.c',
    c_args: spool_fuzz_flags + wrapping_sums, link_args: spool_fuzz_flags, dependencies: store_needs,
    build_rpath: duckdb_dir, build_by_default: false)
endif
