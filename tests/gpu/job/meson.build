gpu_job = static_library('gpu_job', 'kernels.c', 'main.c', 'scribble.c', 'threads.c', dependencies: double,
  override_options: double_options)
foreach name, runtime : double_runtimes
  executable('job-' + name, link_whole: gpu_job, link_with: runtime, dependencies: double,
    override_options: double_options)
endforeach

# Bound at load, its GOT is read-only; bound lazily, it holds stubs that overwrite their slot.
foreach binding : ['now', 'lazy']
  shared_module('profiler-' + binding, 'profiler.c', name_prefix: '', link_with: double_cupti,
    link_args: '-Wl,-z,relro,-z,' + binding, dependencies: double, override_options: double_options)
endforeach
