lib_sources += files(
  'header.c',
  'reader.c',
  'types.c',
)
