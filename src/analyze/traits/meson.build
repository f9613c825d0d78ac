trait_sources = files('table.c')
