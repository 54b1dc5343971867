lib_sources += files(
  'reader.c',
  'writer.c',
)
