lib_sources += files(
  'cast.c',
  'swap.c',
)
