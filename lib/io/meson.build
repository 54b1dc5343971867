lib_sources += files(
  'file.c',
  'file_names.c',
  'publish.c',
)
