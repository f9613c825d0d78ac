executable('new_glibc_user', 'new_glibc_user.c', override_options: ['b_sanitize=none'])
