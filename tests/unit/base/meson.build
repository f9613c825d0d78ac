test('base_intern', executable('test_intern', 'test_intern.c', dependencies: [base, cmocka]))
test('base_secrets', executable('test_secrets', 'test_secrets.c', dependencies: [base, cmocka]))
