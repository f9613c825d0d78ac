record_sources += files('budget.c', 'pace.c', 'plan.c', 'settle.c')
