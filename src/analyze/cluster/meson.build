cluster_sources = files('cluster.c', 'tables.c')
