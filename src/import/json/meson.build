json_sources = files()
