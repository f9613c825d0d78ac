record_sources += files('reader.c', 'symbol_feed.c')
