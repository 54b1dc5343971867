lib_sources += files(
  'place.c',
  'reader.c',
  'writer.c',
)
