trait_sources = files('occupancy.c', 'table.c', 'traits.c')
