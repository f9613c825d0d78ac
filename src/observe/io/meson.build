# Static, so that a GPU node needs no libbpf.
libbpf = dependency('libbpf', static: true)
clang = find_program('clang')
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: true).stdout().strip()

io_generated = [custom_target('syscall_names.inc', output: 'syscall_names.inc', capture: true,
  command: ['sh', '-c', '"$@" -E -dM -include asm/unistd_64.h -xc /dev/null | ' +
    'awk \'sub(/^__NR_/, "", $2) { printf "[%d] = %c%s%c,", $3, 34, $2, 34 }\'', 'sh', cc.cmd_array()])]

# Each object becomes the bytes of an array.
foreach name : ['syscalls', 'tcp', 'verbs']
  object = custom_target(name + '.bpf.o', input: 'bpf' / name + '.bpf.c', output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [clang, '--target=bpf', '-O2', '-g', '-Wall', '-Werror', '-I' + meson.project_source_root() / 'src',
      '-idirafter', '/usr/include' / multiarch, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  io_generated += custom_target(name + '.bpf.inc', input: object, output: name + '.bpf.inc', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$1" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@'])
endforeach

observe_parts += declare_dependency(
  dependencies: [proc, threads, libbpf],
  link_with: static_library('observe_io',
    'blocked.c', 'connections.c', 'programs.c', 'subjects.c', 'syscalls.c', 'tcp_diag.c', 'tcp_round.c',
    'tcp_watch.c', 'tracer.c', 'uprobes.c', 'verbs_search.c', 'verbs_watch.c', io_generated,
    dependencies: [proc, threads, libbpf]))
