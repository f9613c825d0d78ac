record_sources += files(
  'events.c', 'feed.c', 'merge.c', 'namer.c', 'python_history.c', 'rounds.c', 'samples.c', 'stack_table.c', 'waits.c')
