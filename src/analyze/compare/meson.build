compare_sources = files('differences.c', 'host_work.c', 'ledger.c', 'step_work.c', 'typical.c')
