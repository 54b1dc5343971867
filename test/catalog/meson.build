suites += {'catalog': files('names.c', 'patterns.c', 'selector.c')}
