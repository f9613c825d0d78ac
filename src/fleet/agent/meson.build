fleet_sources += files(
  'agent.c', 'calls.c', 'errand.c', 'inventory.c', 'policy.c', 'recorder.c', 'relay.c', 'state.c',
  'targets.c')
