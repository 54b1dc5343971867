lib_sources += files(
  'automaton.c',
  'selection.c',
  'trie.c',
  'walk.c',
)
