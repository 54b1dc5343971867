lib_sources += files(
  'driver.c',
  'library.c',
  'lock.c',
  'lookup3.c',
  'thread.c',
  'types.c',
)

subdir('build')
subdir('read')
