cli_sources = files('cli.c', 'doctor.c', 'main.c', 'progress.c', 'ps.c', 'record.c', 'report.c')
