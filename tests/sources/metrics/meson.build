test('metrics_readings',
  executable('test_readings', 'test_readings.c', 'fuzz_metrics.c', dependencies: [observe, cmocka]))

if cc.get_id() == 'clang'
  metrics_fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
  executable('fuzz_metrics', 'fuzz_metrics.c', metrics_parsing_sources, c_args: metrics_fuzz_flags,
    link_args: metrics_fuzz_flags, dependencies: base, build_by_default: false)
endif
