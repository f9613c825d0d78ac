probe_python_sources = files('pycalls.c', 'watch.c')
