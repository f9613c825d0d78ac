memory_view_sources = files('tables.c', 'view.c')
