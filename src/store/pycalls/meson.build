store_sources += files('summary.c')
