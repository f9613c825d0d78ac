store_sources += files('summary.c', 'views.c')
