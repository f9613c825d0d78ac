report_sources += files('headline.c', 'layer.c', 'series.c')
