pickle_sources = files('parser.c', 'snapshot.c', 'stacks.c', 'values.c')
