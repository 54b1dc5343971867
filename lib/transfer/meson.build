lib_sources += files(
  'batch.c',
  'compare.c',
  'copy.c',
  'fetch.c',
  'parallel.c',
  'read.c',
  'strings.c',
  'view.c',
  'write.c',
)
