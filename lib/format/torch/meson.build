lib_sources += files(
  'archive.c',
  'chunks.c',
  'distributed.c',
  'metadata.c',
  'reader.c',
  'tensor.c',
  'tree.c',
  'values.c',
)
