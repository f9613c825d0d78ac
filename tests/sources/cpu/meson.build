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

foreach name, flags : {'stripped': ['-s'], 'second': [], 'first': []}
  cpu_plugin = shared_module(name, 'plugin.c', c_args: ['-DINNER=inside_' + name, '-fomit-frame-pointer'], link_args: flags,
    override_options: cpu_job_options)
endforeach

executable('without_perf', 'without_perf.c', override_options: cpu_job_options)

test('cpu_binaries', executable('test_binaries', 'test_binaries.c', 'fuzz_binary.c',
  include_directories: '../../unit/capture', dependencies: [observe, report, cmocka], build_rpath: duckdb_dir),
  args: cpu_plugin)

if cc.get_id() == 'clang'
  binary_fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
  executable('fuzz_binary', 'fuzz_binary.c', unwind_table_sources,
    c_args: binary_fuzz_flags, link_args: binary_fuzz_flags, dependencies: proc, build_by_default: false)
endif
