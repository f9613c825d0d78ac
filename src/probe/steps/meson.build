probe_steps_sources = files(
  'batches.c', 'chosen.c', 'entry_points.c', 'loss.c', 'modules.c', 'objects.c', 'optimizers.c', 'records.c', 'steps.c',
  '../gpu/nvidia/peek.c')
