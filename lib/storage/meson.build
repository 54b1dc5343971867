lib_sources += files(
  'commit.c',
  'file.c',
  'folder.c',
  'file_names.c',
  'publish.c',
)
