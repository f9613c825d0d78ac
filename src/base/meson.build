base = declare_dependency(
  include_directories: src_include,
  link_with: static_library('base',
    'error.c', 'file.c', 'intern.c', 'memory.c', 'text.c', 'units.c',
    include_directories: src_include))
