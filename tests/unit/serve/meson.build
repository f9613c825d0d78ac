test('serve_ticket', executable('test_ticket', 'test_ticket.c', dependencies: [serve, cmocka],
  build_rpath: duckdb_dir))
