lib_sources += files(
  'decode.c',
  'pack.c',
  'read.c',
  'types.c',
  'write.c',
)
