probe_python_sources = files('api.c', 'calls.c', 'code_names.c', 'collections.c', 'evaluator.c', 'find.c',
  'frames.c', 'keeper.c', 'monitoring.c', 'profile_hook.c', 'pycalls.c', 'watch.c',
  '../../observe/python/layout.c')
