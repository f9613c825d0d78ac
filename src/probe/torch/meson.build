probe_torch_sources = files('torch.c')
