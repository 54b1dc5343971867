lib_sources += files(
  'collective.c',
  'job.c',
  'save.c',
  'saver.c',
  'selection.c',
)

subdir('tfjs')
