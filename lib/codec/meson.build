lib_dependencies += [dependency('libisal'), dependency('zlib')]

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
