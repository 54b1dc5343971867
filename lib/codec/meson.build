lib_dependencies += [dependency('libisal'), dependency('zlib')]

lib_sources += files(
  'cast.c',
  'crc32.c',
  'swap.c',
)
