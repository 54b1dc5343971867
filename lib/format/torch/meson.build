lib_sources += files(
  'archive.c',
  'chunks.c',
  'distributed.c',
  'images.c',
  'metadata.c',
  'reader.c',
  'tensor.c',
  'tree.c',
  'values.c',
)
