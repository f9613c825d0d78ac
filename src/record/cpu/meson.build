record_sources += files('feed.c')
