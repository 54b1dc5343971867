lib_dependencies += dependency('libisal')

lib_sources += files(
  'cast.c',
  'chunk.c',
  'crc32.c',
  'literals.c',
  'sampling.c',
  'shuffle.c',
  'special.c',
  'swap.c',
)
