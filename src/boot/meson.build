# Code that runs in the job is never sanitized: the job has no sanitizer runtime.
boot_elf = executable('boot.elf', 'entry.S', 'boot.c', 'write_rest.S',
  include_directories: src_include,
  c_args: ['-fPIC', '-fvisibility=hidden', '-ffreestanding', '-fno-stack-protector', '-fcf-protection=none', '-mgeneral-regs-only',
    '-fno-asynchronous-unwind-tables'],
  link_args: ['-nostdlib', '-static', '-Wl,--build-id=none', '-Wl,-T,' + meson.current_source_dir() / 'boot.ld'],
  link_depends: 'boot.ld',
  override_options: ['b_sanitize=none', 'optimization=s'])

boot_code = custom_target('boot.bin',
  input: boot_elf,
  output: 'boot.bin',
  command: [find_program('objcopy'), '-O', 'binary', '-j', '.text', '@INPUT@', '@OUTPUT@'])
