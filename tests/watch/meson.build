test('watch_detectors', executable('test_detectors', 'test_detectors.c', dependencies: [watch, cmocka],
  build_rpath: duckdb_dir))
