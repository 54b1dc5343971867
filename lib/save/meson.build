lib_sources += files(
  'collective.c',
  'convert.c',
  'job.c',
  'merge.c',
  'save.c',
  'saver.c',
  'source.c',
  'tfjs.c',
)
