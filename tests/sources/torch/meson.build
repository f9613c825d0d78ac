torch_prefix = meson.project_source_root() / '.deps' / 'torch'
if import('fs').is_dir(torch_prefix) and add_languages('cpp', required: false, native: false)
  torch_link = ['-L' + torch_prefix / 'lib', '-Wl,--no-as-needed', '-ltorch_cpu', '-lc10', '-Wl,--allow-shlib-undefined',
    '-Wl,--disable-new-dtags,-rpath,' + torch_prefix / 'lib']
  executable('libtorch_server', 'libtorch_server.cpp', dependencies: threads,
    cpp_args: ['-isystem', torch_prefix / 'include', '-DNDEBUG'], link_args: torch_link,
    override_options: ['b_sanitize=none', 'cpp_std=c++17', 'optimization=0', 'debug=false'])
  foreach change : ['MOVED_INPUTS', 'MOVED_SIZES', 'NO_SYMBOLS']
    shared_module('torch_cpu_' + change, 'libtorch_altered.c', c_args: '-D' + change,
      link_args: change == 'NO_SYMBOLS' ? [] : torch_link, override_options: ['b_sanitize=none'])
  endforeach
endif

test('torch_records', executable('test_torch_records', 'test_records.c',
  dependencies: [record, cmocka], build_rpath: duckdb_dir))
