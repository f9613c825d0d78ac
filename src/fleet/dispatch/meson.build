fleet_sources += files(
  'alarms.c', 'dispatch.c', 'history.c', 'live.c', 'members.c', 'nodes.c', 'plan.c', 'text_report.c')
