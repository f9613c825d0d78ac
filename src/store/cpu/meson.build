store_sources += files('labels.c', 'summary.c', 'tree.c', 'views.c')
