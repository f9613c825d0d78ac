probe_nvtx_sources = files('nvtx.c')
