suites += {'codec': files('cast.c', 'chunk.c')}
