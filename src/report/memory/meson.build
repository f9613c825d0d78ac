report_sources += files('headline.c', 'json.c', 'text.c')
