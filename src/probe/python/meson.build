probe_python_sources = files('pycalls.c')
