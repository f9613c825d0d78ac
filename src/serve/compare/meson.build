serve_sources += files('routes.c')
