compare_sources = files(
  'comparison.c', 'differences.c', 'host_work.c', 'ledger.c', 'meanings.c', 'noise.c', 'side_events.c', 'side_steps.c',
  'step_work.c', 'stretches.c', 'typical.c')
