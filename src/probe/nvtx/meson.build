probe_nvtx_sources = files('calls.c', 'catalogue.c', 'handles.c', 'nvtx.c', 'roctx.c', 'roctx_sdk.c',
  'scan.c', 'sites.c', 'table.c', 'thunks.S')
