assist_sources = files(
  'answer.c', 'chat.c', 'compare_tool.c', 'fields.c', 'inquiry.c', 'mcp.c', 'profile_tools.c',
  'report_tools.c', 'source_tool.c', 'sql_tools.c', 'stacks_tool.c', 'task.c', 'toolbox.c')

assist = declare_dependency(
  dependencies: fleet,
  link_with: static_library('assist', assist_sources, c_args: wrapping_sums, dependencies: fleet))
