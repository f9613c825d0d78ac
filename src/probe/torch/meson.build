probe_torch_sources = files('callbacks.c', 'collectives.c', 'inputs.c', 'record_function.c', 'torch.c', 'values.c')
