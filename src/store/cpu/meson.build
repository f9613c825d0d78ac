store_sources += files('labels.c', 'summary.c', 'views.c')
