nvtx_roots = {}
foreach release : ['12', '13']
  nvtx_roots += {release: meson.project_source_root() / '.deps' / 'nvtx' + release / 'targets/x86_64-linux'}
endforeach

if import('fs').is_dir(nvtx_roots['12']) and import('fs').is_dir(nvtx_roots['13'])
  nvtx_options = ['b_sanitize=none', 'warning_level=1']
  nvtx_uses = {}
  foreach release, root : nvtx_roots
    nvtx_uses += {release: declare_dependency(compile_args: ['-isystem', root / 'include'],
      dependencies: cc.find_library('dl'))}
  endforeach
  # Each is name: [release, compiler options, linker options].
  foreach name, build : {
    'new': ['13', [], []],
    'old': ['12', ['-O0'], []],
    'packed': ['13', [], cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs')],
    'legacy': ['12', ['-DLEGACY'],
      ['-L' + nvtx_roots['12'] / 'lib', '-lnvToolsExt', '-Wl,-rpath,' + nvtx_roots['12'] / 'lib']],
  }
    shared_module('annotated_' + name, 'annotated.c', 'second_file.c', c_args: build[1], link_args: build[2],
      dependencies: nvtx_uses[build[0]], override_options: nvtx_options)
  endforeach
  shared_module('tool', 'tool.c', dependencies: nvtx_uses['13'], override_options: nvtx_options)
  shared_module('lookalike', 'lookalike.c', include_directories: src_include, override_options: nvtx_options)
  executable('fixed_address', 'fixed_address.c', c_args: '-fno-pie', link_args: '-no-pie',
    dependencies: [nvtx_uses['13'], threads], override_options: nvtx_options)
endif
