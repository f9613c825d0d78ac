# Jobs are never sanitized: they stand for programs that know nothing of gputap.
unsanitized = ['b_sanitize=none']
live_dl = cc.find_library('dl')
hammer_sources = files('jobs/hammer/computing.c', 'jobs/hammer/main.c', 'jobs/hammer/registers.S',
  'jobs/hammer/waiting.c')

executable('hammer', hammer_sources, dependencies: [threads, live_dl], override_options: unsanitized)
executable('sandbox', 'jobs/sandbox.c', override_options: unsanitized)
executable('waiter', 'jobs/waiter.c', dependencies: threads, override_options: unsanitized)
executable('waiter-static', 'jobs/waiter.c', dependencies: threads, link_args: '-static',
  override_options: unsanitized)
stuck_plugin = shared_library('stuck_plugin', 'jobs/stuck_plugin.c', override_options: unsanitized)
# Named as a library that the probe opens. Its constructor is due after the stuck one's.
shared_library('torch_cpu', 'jobs/starting_plugin.c', link_with: stuck_plugin, override_options: unsanitized)
shared_module('tripwire', 'jobs/tripwire.c', override_options: unsanitized)

if add_languages('cpp', required: false, native: false)
  executable('simulation', 'jobs/simulation.cpp', dependencies: threads, override_options: unsanitized)
endif

musl_gcc = find_program('musl-gcc', required: false)
if musl_gcc.found()
  custom_target('waiter-musl', input: 'jobs/waiter.c', output: 'waiter-musl', build_by_default: true,
    command: [musl_gcc, '-D_GNU_SOURCE', '@INPUT@', '-o', '@OUTPUT@'])
endif

foreach version : ['2.17', '2.28']
  sysroot = meson.project_source_root() / '.deps' / 'glibc' + version / 'x86_64-conda-linux-gnu' / 'sysroot'
  if import('fs').is_dir(sysroot)
    custom_target('hammer-glibc' + version, input: hammer_sources, output: 'hammer-glibc' + version,
      build_by_default: true,
      command: [cc.cmd_array(), '--sysroot=' + sysroot, '-B' + sysroot / 'usr/lib64', '-L' + sysroot / 'usr/lib64',
        '-O2', '-D_GNU_SOURCE', '@INPUT@', '-o', '@OUTPUT@', '-pthread', '-ldl',
        '-Wl,--disable-new-dtags,-rpath,' + sysroot / 'lib64',
        '-Wl,--dynamic-linker=' + sysroot / 'lib64/ld-linux-x86-64.so.2'])
  endif
endforeach
