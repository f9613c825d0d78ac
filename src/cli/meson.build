cli_sources = files(
  'agent.c', 'cli.c', 'compare.c', 'doctor.c', 'explain.c', 'export.c', 'import.c', 'inputs.c', 'main.c',
  'mcp.c', 'progress.c', 'ps.c', 'query.c', 'record.c', 'record_options.c', 'record_remote.c', 'report.c',
  'self_test.c', 'server.c', 'signals.c', 'token.c', 'tool_options.c', 'view.c', 'view_tasks.c', 'watch.c',
  'watch_options.c')
