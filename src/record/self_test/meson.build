record_sources += files('job.c', 'verdict.c')
