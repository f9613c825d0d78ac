report_sources += files('parts.c')
