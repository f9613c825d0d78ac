probe_memory_sources = files('allocator.c', 'cuda_calls.c', 'driver.c', 'listing.c', 'memory.c', 'native_frames.c',
  'python_frames.c', 'stacks.c')
