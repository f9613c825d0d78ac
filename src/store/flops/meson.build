store_sources += files('views.c')
