fleet_sources += files('remote.c')
