# No file here has its real name: a test copies each to where its job shall find it.
double = declare_dependency(include_directories: [src_include, '.'],
  dependencies: [threads, cc.find_library('dl')])
double_options = ['b_sanitize=none']

shared_module('driver', 'driver.c', name_prefix: '', dependencies: double, override_options: double_options)
shared_module('driver-unrecognised', 'driver.c', name_prefix: '', c_args: '-DUNRECOGNISED', dependencies: double,
  override_options: double_options)
shared_module('nvml', 'nvml.c', name_prefix: '', dependencies: double, override_options: double_options)
double_cupti = shared_library('cupti', 'cupti.c', name_prefix: '', link_args: '-Wl,-soname,libcupti.so.13',
  dependencies: double, override_options: double_options)

double_runtimes = {
  'static': static_library('cudart_static', 'runtime.c', dependencies: double, override_options: double_options)}
foreach major : ['12', '13']
  double_runtimes += {major: shared_library('cudart' + major, 'runtime.c', name_prefix: '',
    link_args: '-Wl,-soname,libcudart.so.' + major, dependencies: double, override_options: double_options)}
endforeach

# The two libraries between which PyTorch's allocator reports. It is bound lazily, as the real one is.
double_c10 = shared_library('c10', 'c10.c', dependencies: double, override_options: double_options)
shared_module('c10_cuda', 'c10_cuda.c', link_with: double_c10, link_args: '-Wl,-z,lazy',
  c_args: '-fno-optimize-sibling-calls', dependencies: double, override_options: double_options)
