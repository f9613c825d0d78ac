export_sources = files('quote.c', 'result.c')

export = declare_dependency(
  dependencies: analyze,
  link_with: static_library('export', export_sources, c_args: wrapping_sums, dependencies: analyze))
