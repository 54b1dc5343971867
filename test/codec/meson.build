suites += {'codec': files('cast.c')}
