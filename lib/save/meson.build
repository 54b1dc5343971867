lib_sources += files(
  'convert.c',
  'job.c',
  'pipeline.c',
  'relay.c',
  'save.c',
  'saver.c',
  'source.c',
  'tfjs.c',
)
