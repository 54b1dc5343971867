lib_sources += files(
  'catalog.c',
  'inspect.c',
  'lookup.c',
  'names.c',
  'shards.c',
  'ties.c',
  'variable.c',
)
