export_sources = files(
  'arguments.c', 'chrome.c', 'chrome_header.c', 'csv.c', 'folded.c', 'gzip.c', 'labels.c', 'output.c', 'perfetto.c',
  'perfetto_args.c', 'perfetto_writer.c', 'pprof.c', 'protobuf.c', 'quote.c', 'result.c', 'sample_runs.c',
  'stacks.c', 'terms.c', 'timeline.c')
export_needs = [analyze, cc.find_library('dl')]

export = declare_dependency(
  dependencies: export_needs,
  link_with: static_library('export', export_sources, c_args: wrapping_sums, dependencies: export_needs))
