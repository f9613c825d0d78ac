store_sources += files(
  'account.c', 'growth.c', 'history.c', 'holders.c', 'labels.c', 'replay.c', 'span_stacks.c', 'steps.c', 'summary.c',
  'views.c')
