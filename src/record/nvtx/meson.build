record_sources += files('reader.c', 'spans.c')
