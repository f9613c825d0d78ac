report_sources = files(
  'choice.c', 'findings.c', 'headline.c', 'headline_stalls.c',
  'json_report.c', 'kernel_name.c', 'page.c', 'report.c', 'text_budget.c', 'text_capture.c', 'text_gpu.c', 'text_job.c',
  'json_cluster.c', 'json_steps.c', 'json_traits.c', 'text_cluster.c', 'text_steps.c', 'text_traits.c',
  'json_origins.c', 'text_idle.c', 'text_origins.c', 'text_python.c', 'text_table.c', 'wording.c')
foreach folder : ['compare', 'cpu', 'flops', 'io', 'memory', 'metrics', 'nvtx', 'pycalls', 'steps']
  subdir(folder)
endforeach

report = declare_dependency(
  dependencies: diagnose,
  link_with: static_library('report', report_sources, c_args: wrapping_sums, dependencies: diagnose))
