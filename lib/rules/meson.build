lib_sources += files(
  'automaton.c',
  'compile.c',
  'metadata.c',
  'reading.c',
  'selecting.c',
  'selection.c',
  'trie.c',
  'walk.c',
)
