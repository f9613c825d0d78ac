test('base_intern', executable('test_intern', 'test_intern.c', dependencies: [base, cmocka]))
