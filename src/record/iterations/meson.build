record_sources += files('choose.c', 'cut.c', 'inferred.c', 'iterations.c', 'suggest.c')
