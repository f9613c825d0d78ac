report_sources += files('functions.c', 'headline.c', 'layer.c', 'phrases.c', 'text.c', 'view.c', 'waits.c')
