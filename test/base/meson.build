suites += {'base': files('options.c', 'text.c')}
