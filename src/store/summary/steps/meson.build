step_summary_sources = files('details.c', 'infer.c', 'iteration.c', 'levels.c', 'marks.c', 'period.c',
  'steps.c', 'timeline.c')
