lib_sources += files(
  'format.c',
  'writer.c',
)
