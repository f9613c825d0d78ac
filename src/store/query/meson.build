query_sources = files('catalog.c', 'manifest_tables.c', 'meanings.c', 'query.c', 'scan.c', 'staging.c', 'views.c')
