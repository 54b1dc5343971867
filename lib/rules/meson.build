lib_sources += files(
  'automaton.c',
  'compile.c',
  'reading.c',
  'selection.c',
  'trie.c',
  'walk.c',
)
