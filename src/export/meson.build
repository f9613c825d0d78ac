export_sources = files()
export = declare_dependency(dependencies: analyze)
