report_sources += files('cautions.c', 'compare.c', 'findings.c', 'json.c', 'parts.c', 'reasons.c', 'text.c', 'words.c')
