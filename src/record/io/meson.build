record_sources += files('feed.c', 'net_rows.c', 'subject_names.c', 'syscall_rows.c')
