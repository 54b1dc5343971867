lib_sources += files(
  'driver.c',
  'errand.c',
  'library.c',
  'lock.c',
  'lookup3.c',
  'types.c',
)

subdir('build')
subdir('read')
