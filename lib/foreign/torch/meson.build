lib_sources += files('format.c')
if 'torch' not in formats
  subdir_done()
endif

lib_sources += files(
  'archive.c',
  'chunks.c',
  'contents.c',
  'distributed.c',
  'entries.c',
  'hidden.c',
  'images.c',
  'literal.c',
  'metadata.c',
  'outline.c',
  'reader.c',
  'tensor.c',
  'tree.c',
  'values.c',
)
