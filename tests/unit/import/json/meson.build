# The tests stand in for the import and its sink, and can switch skimming off.
json_test_sources = json_sources + chrome_sources + files(
  'fuzz_json.c', 'digest_sink.c', '../../../../src/import/collective.c', '../../../../src/import/vocabulary.c',
  '../../../../src/import/xla_details.c')
json_test_link = ['-Wl,--wrap=skim_event_and_spots']
json_test_needs = [base, jansson, threads, cc.find_library('m')]

test('import_json',
  executable('test_json', 'test_json.c', json_test_sources,
    link_args: json_test_link, dependencies: json_test_needs + cmocka),
  timeout: 120)

if cc.get_id() == 'clang'
  executable('fuzz_json', json_test_sources,
    c_args: fuzz_flags, link_args: fuzz_flags + json_test_link, dependencies: json_test_needs, build_by_default: false)
endif
