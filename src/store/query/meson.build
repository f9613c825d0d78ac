query_sources = files()
