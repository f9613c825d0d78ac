store_sources += files(
  'builder.c', 'census.c', 'draft.c', 'events.c', 'index.c', 'layout.c', 'merger.c', 'pages.c', 'view.c', 'zoom.c')
