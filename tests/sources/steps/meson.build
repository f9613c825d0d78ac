if add_languages('cpp', required: false, native: false)
  solver_library = shared_library('solver', 'solver_library.cpp', override_options: 'b_sanitize=none')
  executable('solver', 'solver.cpp', link_with: solver_library, dependencies: threads,
    override_options: 'b_sanitize=none')
endif
