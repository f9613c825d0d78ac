probe_python_sources = files('api.c', 'calls.c', 'code_names.c', 'collections.c', 'evaluator.c', 'find.c',
  'frames.c', 'fusing.c', 'keeper.c', 'monitoring.c', 'pycalls.c', 'trace_hook.c', 'watch.c',
  '../../observe/python/layout.c', '../../observe/python/line_table.c', '../../observe/python/text.c')
