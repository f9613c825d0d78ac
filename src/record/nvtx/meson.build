record_sources += files('reader.c')
