# The compiler does not list what .incbin reads, so the header, which is rewritten with those files, stands in.
web_page = custom_target('web_page',
  input: ['build.mjs', 'index.html'],
  output: ['web_paths.h', 'page.html', 'page.policy'],
  depfile: 'page.d',
  command: [find_program('node'), '@INPUT0@', '@OUTPUT@', '@DEPFILE@'])
