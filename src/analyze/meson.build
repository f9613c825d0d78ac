analyze_sources = files(
  'analysis.c', 'api_calls.c', 'gpu_time.c', 'idle.c', 'kernels.c', 'overview.c', 'python.c', 'stack_tree.c',
  'trailing_gap.c')

analyze = declare_dependency(
  dependencies: store,
  link_with: static_library('analyze', analyze_sources, c_args: wrapping_sums, dependencies: store))
