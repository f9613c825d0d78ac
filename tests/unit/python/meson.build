executable('dump_stacks', 'dump_stacks.c', dependencies: [python_sampler, jansson])
