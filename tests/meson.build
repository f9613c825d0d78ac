cmocka = dependency('cmocka')

subdir('unit/base')
subdir('unit/budget')
subdir('unit/capture')
subdir('unit/python')
subdir('unit/serve')
subdir('unit/store')
subdir('unit/import')
subdir('unit/storage')
subdir('live')
subdir('gpu')
subdir('conformance')
subdir('fleet')
subdir('package')
subdir('watch')
foreach source : ['cpu', 'io', 'metrics', 'nvtx', 'pycalls', 'steps', 'torch']
  subdir('sources' / source)
endforeach
