store_sources += files('delays.c', 'episodes.c', 'feeder.c', 'lead.c', 'ledger.c', 'roles.c', 'verdict.c')
