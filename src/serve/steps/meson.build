serve_sources += files('columns.c', 'comparison.c', 'routes.c')
