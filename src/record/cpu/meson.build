record_sources += files(
  'events.c', 'feed.c', 'merge.c', 'namer.c', 'readings.c', 'rounds.c', 'samples.c', 'stack_table.c', 'waits.c')
