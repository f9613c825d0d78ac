fleet_sources += files(
  'agent.c', 'calls.c', 'errand.c', 'inventory.c', 'recorder.c', 'state.c', 'targets.c', 'watch.c')
