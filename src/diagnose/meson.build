diagnose_sources = files('diagnose.c', 'finding.c', 'cache_growth.c', 'fragmentation.c', 'memory.c', 'memory_leak.c')

diagnose = declare_dependency(
  dependencies: analyze,
  link_with: static_library('diagnose', diagnose_sources, c_args: wrapping_sums, dependencies: analyze))
