report_sources += files('cautions.c', 'compare.c', 'json.c', 'reasons.c', 'text.c', 'words.c')
