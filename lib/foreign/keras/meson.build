lib_sources += files('format.c')
if 'keras' not in formats
  subdir_done()
endif

lib_sources += files(
  'reader.c',
  'shards.c',
)
