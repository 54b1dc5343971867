suites += {'numpy': files('read.c')}
