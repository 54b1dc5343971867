suites += {'tfjs': files('export.c', 'read.c')}
