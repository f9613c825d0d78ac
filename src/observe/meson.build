subdir('python')

observe = declare_dependency(
  dependencies: [python_sampler, cc.find_library('dl')],
  link_with: static_library('observe', 'cards.c', dependencies: base))
