# These need only a read callback, so the fuzzer builds them too.
python_reading_sources = files(
  'chain.c', 'code_cache.c', 'functions.c', 'layout.c', 'line_table.c', 'stack_reader.c', 'text.c',
  'thread_states.c', 'walker.c')

python_sampler = declare_dependency(
  dependencies: proc,
  link_with: static_library('python_sampler',
    python_reading_sources, 'locate.c', 'native_id.c', 'one_thread.c', 'sampler.c', 'scan.c', 'task.c',
    dependencies: proc))
