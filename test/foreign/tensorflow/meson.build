suites += {'tensorflow': files('craft.c', 'graphs.c', 'locate.c', 'malformed.c', 'values.c')}
