lib_sources += files(
  'callbacks.c',
  'commit.c',
  'disk.c',
  'file.c',
  'file_names.c',
  'folder.c',
  'memory.c',
  'publish.c',
  'sink.c',
)
