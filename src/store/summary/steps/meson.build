step_summary_sources = files('steps.c')
