lib_sources += files(
  'callbacks.c',
  'commit.c',
  'disk.c',
  'file.c',
  'file_facts.c',
  'file_names.c',
  'folder.c',
  'links.c',
  'memory.c',
  'publish.c',
  'sink.c',
  'trust.c',
)
