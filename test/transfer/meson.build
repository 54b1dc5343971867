suites += {'transfer': files('cast.c', 'copy.c', 'read.c')}
