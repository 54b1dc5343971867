lib_sources += files('blocks.c', 'format.c')
if 'gguf' not in formats
  subdir_done()
endif

lib_sources += files(
  'cursor.c',
  'pairs.c',
  'reader.c',
  'tensors.c',
)
