report_sources += files('calls.c', 'collections.c', 'layer.c')
