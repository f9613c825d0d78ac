store_sources += files('calls.c', 'formulas.c', 'peaks.c', 'summary.c', 'table.c', 'views.c')
