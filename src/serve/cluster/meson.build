serve_sources += files('activity.c', 'kernels.c', 'ranks.c', 'routes.c')
