project('gputap', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wformat=2', '-Wvla', '-Wstrict-prototypes',
  '-DGPUTAP_VERSION="@0@"'.format(meson.project_version()), language: 'c')

src_include = include_directories('src')
threads = dependency('threads')
# Static, so that the executable needs nothing on a GPU node but libduckdb.so beside it.
jansson = dependency('jansson', static: true)
# Debian 13's libelf.a lacks two of its own functions, so there libbpf and libelf are shared.
if not cc.has_function('elf_end', dependencies: dependency('libelf', static: true))
  meson.override_dependency('libbpf', declare_dependency(dependencies: cc.find_library('bpf')), static: true)
endif

duckdb_dir = meson.project_source_root() / '.deps' / 'duckdb'
configure_file(input: duckdb_dir / 'libduckdb.so', output: 'libduckdb.so', copy: true)
duckdb = declare_dependency(
  compile_args: ['-isystem', duckdb_dir],
  link_args: ['-L' + duckdb_dir, '-lduckdb', '-Wl,-rpath,$ORIGIN:$ORIGIN/../lib/gputap'])

# ISA-L has no static build to link. It lies beside libduckdb.so, and is loaded for the first gzip file.
isal_path = run_command(cc.cmd_array(), '-print-file-name=libisal.so.2', check: true).stdout().strip()
configure_file(input: isal_path, output: 'libisal.so.2', copy: true,
  install: true, install_dir: 'lib/gputap')

subdir('web')
subdir('src')
subdir('deploy')

gputap = executable('gputap', cli_sources, dependencies: [record, serve, fleet, assist], install: true)
install_data(duckdb_dir / 'libduckdb.so', install_dir: 'lib/gputap')
install_data('LICENSE', install_dir: 'share/doc/gputap')
install_data(duckdb_dir / 'LICENSE', install_dir: 'share/doc/gputap', rename: 'LICENSE.duckdb')
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
