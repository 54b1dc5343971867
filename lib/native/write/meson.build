lib_sources += files(
  'base.c',
  'changes.c',
  'chunking.c',
  'draft.c',
  'layout.c',
  'leftovers.c',
  'linking.c',
  'merge.c',
  'ranks.c',
  'seal.c',
  'sharing.c',
  'writer.c',
)
