record_sources += files('collectives.c', 'inputs.c', 'reader.c')
