fleet_sources += files()
