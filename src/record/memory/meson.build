record_sources += files('allocator.c', 'cut.c', 'driver.c', 'reader.c', 'stacks.c')
