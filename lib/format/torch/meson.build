lib_sources += files(
  'archive.c',
  'chunks.c',
  'contents.c',
  'distributed.c',
  'images.c',
  'literal.c',
  'metadata.c',
  'outline.c',
  'reader.c',
  'tensor.c',
  'tree.c',
  'values.c',
)
