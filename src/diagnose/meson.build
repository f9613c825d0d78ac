diagnose_sources = files('diagnose.c', 'finding.c', 'settle.c')

# The GPU waits for its host.

# The GPU's work, and iterations.

# The cluster.
diagnose_sources += files(
  'cluster/excess.c', 'cluster/exposed_comm.c', 'cluster/hang.c', 'cluster/network.c', 'cluster/parts.c',
  'cluster/slow_link.c', 'cluster/slow_rank.c')

# Memory.
diagnose_sources += files('cache_growth.c', 'fragmentation.c', 'memory.c', 'memory_leak.c')

diagnose = declare_dependency(
  dependencies: analyze,
  link_with: static_library('diagnose', diagnose_sources, c_args: wrapping_sums, dependencies: analyze))
