store_sources += files('critical.c', 'loops.c', 'marks.c', 'spots.c', 'windows.c')
