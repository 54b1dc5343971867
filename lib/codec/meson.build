lib_sources += files(
  'cast.c',
)
