subdir('python')
observe_parts = [python_sampler, cc.find_library('dl')]
foreach folder : ['cpu', 'io', 'metrics']
  subdir(folder)
endforeach

observe = declare_dependency(
  dependencies: observe_parts,
  link_with: static_library('observe', 'amd_cards.c', 'cards.c', dependencies: base))
