lib_sources += files(
  'reader.c',
  'shards.c',
)
