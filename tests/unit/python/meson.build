fake_python = static_library('fake_python', 'fake_python.c', 'fuzz_memory.c', dependencies: python_sampler)

foreach name : ['damaged_memory', 'decoding', 'stack_reader']
  test('python_' + name,
    executable('test_' + name, 'test_' + name + '.c',
      link_with: fake_python, dependencies: [python_sampler, cmocka]))
endforeach

# The test_*.py files drive these.
executable('dump_lines', 'dump_lines.c', dependencies: python_sampler)
executable('dump_stacks', 'dump_stacks.c', dependencies: [python_sampler, jansson])

if cc.get_id() == 'clang'
  python_fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
  executable('fuzz_python_memory', 'fake_python.c', 'fuzz_memory.c', python_reading_sources,
    c_args: python_fuzz_flags, link_args: python_fuzz_flags, dependencies: base, build_by_default: false)
endif
