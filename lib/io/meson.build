lib_sources += files(
  'file.c',
  'publish.c',
)
