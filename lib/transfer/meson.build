lib_sources += files(
  'batch.c',
  'copy.c',
  'parallel.c',
  'read.c',
  'strings.c',
  'view.c',
  'write.c',
)
