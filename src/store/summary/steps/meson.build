step_summary_sources = files('infer.c', 'iteration.c', 'levels.c', 'marks.c', 'period.c', 'steps.c', 'timeline.c')
