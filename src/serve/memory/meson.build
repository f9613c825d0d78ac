serve_sources += files('bands.c', 'holders.c', 'routes.c', 'segments.c', 'inventory.c')
