lib_sources += files(
  'catalog.c',
  'inspect.c',
  'lookup.c',
  'names.c',
  'select.c',
  'selector.c',
  'shards.c',
  'ties.c',
  'trie.c',
)
