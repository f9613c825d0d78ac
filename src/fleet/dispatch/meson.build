fleet_sources += files('dispatch.c', 'history.c', 'live.c', 'members.c', 'nodes.c', 'plan.c', 'text_report.c')
