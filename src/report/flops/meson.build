report_sources += files('json.c', 'layer.c', 'totals.c')
