lib_sources += files(
  'batch.c',
  'compare.c',
  'copy.c',
  'deflate.c',
  'fetch.c',
  'inflate.c',
  'parallel.c',
  'read.c',
  'read_plan.c',
  'strings.c',
  'view.c',
  'write.c',
)
