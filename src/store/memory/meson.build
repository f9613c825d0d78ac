store_sources += files('account.c', 'history.c', 'labels.c', 'replay.c', 'span_stacks.c')
