if add_languages('cpp', required: false, native: false)
  solver_library = shared_library('solver', 'solver_library.cpp', override_options: 'b_sanitize=none')
  executable('solver', 'solver.cpp', link_with: solver_library, dependencies: threads,
    override_options: 'b_sanitize=none')
endif

test('steps_cutting', executable('test_step_cutting', 'test_step_cutting.c', dependencies: [record, cmocka],
  build_rpath: duckdb_dir), timeout: 120)
