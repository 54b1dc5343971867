lib_sources += files(
  'blocks.c',
  'cursor.c',
  'pairs.c',
  'reader.c',
  'tensors.c',
)
