lib_sources += files('format.c')
if 'tfjs' not in formats
  subdir_done()
endif

lib_sources += files(
  'decode.c',
  'pack.c',
  'place.c',
  'read.c',
  'types.c',
  'write.c',
)
