step_view_sources = files('steps.c', 'table.c')
