record_sources += files(
  'breakpoints.c', 'ledger.c', 'phases.c', 'reader.c', 'serving.c', 'symbol_feed.c', 'symbols.c', 'training.c')
