report_sources += files('cautions.c', 'compare.c', 'findings.c', 'json.c', 'reasons.c', 'text.c', 'words.c')
