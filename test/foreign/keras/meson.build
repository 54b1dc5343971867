suites += {'keras': files('read.c')}
