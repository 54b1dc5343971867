suites += {'catalog': files('names.c')}
