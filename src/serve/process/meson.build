serve_sources += files('counters.c', 'durations.c', 'flame.c', 'flame_tree.c', 'inputs.c', 'lists.c', 'routes.c')
