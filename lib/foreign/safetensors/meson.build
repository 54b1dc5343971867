lib_sources += files(
  'header.c',
  'place.c',
  'reader.c',
  'writer.c',
)
