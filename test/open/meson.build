suites += {'open': files('limits.c', 'open.c', 'ordinary.c')}
