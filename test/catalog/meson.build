suites += {'catalog': files('names.c', 'patterns.c')}
