test('budget', executable('test_budget', 'test_budget.c', dependencies: [record, cmocka], build_rpath: duckdb_dir))
