report_sources += files('json.c', 'layer.c', 'text_net.c', 'text_syscalls.c', 'view.c')
