record_sources += files('ledger.c', 'phases.c', 'reader.c', 'serving.c', 'symbol_feed.c', 'training.c')
