lib_sources += files(
  'catalog.c',
  'dotted.c',
  'inspect.c',
  'lookup.c',
  'names.c',
  'shards.c',
  'spelling.c',
  'subject.c',
  'ties.c',
  'variable.c',
)
