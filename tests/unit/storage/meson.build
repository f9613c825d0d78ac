test('storage_archive',
  executable('test_archive', 'test_archive.c', 'fuzz_archive.c', storage_parsers,
    link_with: store_fixtures, dependencies: [report, cmocka, dependency('libcrypto', static: true)],
    build_rpath: duckdb_dir),
  timeout: 120)
executable('transfer', 'transfer.c', dependencies: fleet, build_rpath: duckdb_dir)

if cc.get_id() == 'clang'
  executable('fuzz_archive', 'fuzz_archive.c', storage_parsers,
    '../../../src/store/manifest_file.c', '../../../src/store/profile.c',
    c_args: fuzz_flags + wrapping_sums, link_args: fuzz_flags,
    dependencies: [report, dependency('libcrypto', static: true)], build_rpath: duckdb_dir, build_by_default: false)
endif
