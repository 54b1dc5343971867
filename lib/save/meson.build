lib_sources += files(
  'convert.c',
  'damage.c',
  'job.c',
  'losses.c',
  'overlay.c',
  'pipeline.c',
  'relay.c',
  'save.c',
  'saver.c',
  'source.c',
  'tfjs.c',
)
