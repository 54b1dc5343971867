suites += {'transfer': files('copy.c', 'read.c')}
