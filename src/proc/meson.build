proc = declare_dependency(
  dependencies: base,
  link_with: static_library('proc', 'image.c', 'maps.c', 'process.c', 'threads.c', dependencies: base))
