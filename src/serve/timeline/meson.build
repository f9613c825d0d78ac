serve_sources += files(
  'arrows.c', 'chain.c', 'details.c', 'frames.c', 'links.c', 'listing.c', 'matches.c', 'routes.c', 'scene.c',
  'search.c', 'tile.c', 'totals.c')
