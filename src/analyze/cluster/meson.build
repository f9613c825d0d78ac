cluster_sources = files(
  'candidates.c', 'cluster.c', 'fit.c', 'groups.c', 'lanes.c', 'match.c', 'measure.c',
  'operations.c', 'regroup.c', 'stalls.c', 'standstill.c', 'tables.c', 'totals.c', 'wait_marks.c')
