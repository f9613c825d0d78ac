# The probe's Python side with a plain caller in place of the source `steps`. Jobs load it with ctypes.
shared_module('watcher', 'watcher.c', probe_python_sources,
  files('../../../src/probe/channel.c', '../../../src/probe/libraries.c'),
  include_directories: src_include,
  override_options: ['b_sanitize=none'])
