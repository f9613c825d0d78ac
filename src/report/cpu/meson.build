report_sources += files('layer.c')
