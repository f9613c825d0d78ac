probe_steps_sources = files('steps.c')
