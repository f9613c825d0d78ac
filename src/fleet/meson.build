fleet_sources = files('link.c', 'order.c')
foreach folder : ['agent', 'dispatch', 'hub', 'kube', 'remote', 'storage']
  subdir(folder)
endforeach

fleet_needs = [record, serve, watch, dependency('libcrypto', static: true), cc.find_library('sqlite3', static: true)]
# Without this folder on the include path, where link.h would hide libc's.
fleet = declare_dependency(
  dependencies: fleet_needs,
  link_with: static_library('fleet', fleet_sources, dependencies: fleet_needs, implicit_include_directories: false))
