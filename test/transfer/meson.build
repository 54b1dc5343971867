suites += {'transfer': files('copy.c', 'parallel.c', 'read.c')}
