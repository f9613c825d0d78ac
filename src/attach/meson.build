# The compiler does not list what .incbin reads, so a header that is rewritten with those files stands in.
embedded_paths = custom_target('embedded_paths.h',
  input: [boot_code, probe_library],
  output: 'embedded_paths.h',
  command: ['sh', '-c', 'printf \'#define %s "%s"\' BOOT_CODE_PATH "$1" && echo && ' +
    'printf \'#define %s "%s"\' PROBE_PATH "$2" && echo && echo "/* $(cat "$1" "$2" | cksum) */"', 'sh', '@INPUT@'],
  capture: true)

attach = declare_dependency(
  dependencies: [proc, threads],
  link_with: static_library('attach',
    'borrow.c', 'container.c', 'embedded.c', 'family.c', 'landing.c', 'loader.c', 'safe_point.c', 'seccomp.c',
    'survey.c', embedded_paths,
    dependencies: [proc, threads]))
