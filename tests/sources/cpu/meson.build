cpu_job_options = ['b_sanitize=none', 'optimization=2']

if add_languages('cpp', required: false, native: false)
  foreach name, flags : {
    'known_stacks': ['-fomit-frame-pointer'],
    'known_stacks-frames': ['-fno-omit-frame-pointer'],
    'known_stacks-static': ['-fomit-frame-pointer', '-DSTATIC', '-static'],
  }
    executable(name, 'known_stacks.cpp', cpp_args: flags + ['-std=c++17', '-g0'], link_args: flags,
      dependencies: threads, override_options: cpu_job_options)
  endforeach
endif

foreach name, flags : {'first': [], 'second': [], 'stripped': ['-s']}
  shared_module(name, 'plugin.c', c_args: ['-DINNER=inside_' + name, '-fomit-frame-pointer'], link_args: flags,
    override_options: cpu_job_options)
endforeach
