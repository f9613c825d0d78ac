snapshot_object = custom_target('snapshot.bpf.o', input: 'bpf/snapshot.bpf.c', output: 'snapshot.bpf.o',
  depend_files: 'bpf/snapshot.h',
  command: [find_program('clang'), '--target=bpf', '-O2', '-g', '-Wall', '-Werror',
    '-I' + meson.project_source_root() / 'src',
    '-idirafter', '/usr/include' / run_command(cc.cmd_array(), '-print-multiarch', check: true).stdout().strip(),
    '-c', '@INPUT@', '-o', '@OUTPUT@'])
snapshot_bytes = custom_target('snapshot.bpf.inc', input: snapshot_object, output: 'snapshot.bpf.inc', capture: true,
  command: ['sh', '-c', 'od -An -v -tu1 "$1" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@'])

# These read what the job may have forged, so the fuzzer builds them too.
unwind_table_sources = files('binary.c', 'eh_frame.c', 'frame_rules.c', 'frame_step.c', 'symbols.c')

cpu_dependencies = [python_sampler, threads, dependency('libbpf', static: true)]
observe_parts += declare_dependency(
  dependencies: cpu_dependencies,
  link_with: static_library('observe_cpu',
    unwind_table_sources, 'code_map.c', 'machine_code.c', 'perf_event.c', 'schedule.c', 'snapshots.c', 'unwind.c',
    snapshot_bytes, dependencies: cpu_dependencies))
