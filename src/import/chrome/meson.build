chrome_sources = files(
  'arguments.c', 'chrome.c', 'counters.c', 'event.c', 'frames.c', 'header.c', 'launch_flows.c',
  'memory.c', 'open_spans.c', 'pattern.c', 'pipeline.c', 'skim.c', 'trace.c', 'xla.c')
