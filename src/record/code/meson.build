record_sources += files('feed.c', 'fetch.c')
