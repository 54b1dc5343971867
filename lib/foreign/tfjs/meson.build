lib_sources += files(
  'decode.c',
  'pack.c',
  'place.c',
  'read.c',
  'types.c',
  'write.c',
)
