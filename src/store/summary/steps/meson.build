step_summary_sources = files('marks.c', 'steps.c', 'timeline.c')
