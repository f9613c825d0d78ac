libibverbs = dependency('libibverbs', required: false)
if libibverbs.found()
  shared_module('verbs_double', 'verbs_double.c', dependencies: libibverbs, override_options: ['b_sanitize=none'])
endif

test('io_subjects', executable('test_subjects', 'test_subjects.c', dependencies: [observe, cmocka]))
