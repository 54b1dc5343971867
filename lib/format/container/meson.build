lib_dependencies += [dependency('libzip', version: '>= 1.7'), dependency('libzstd', version: '>= 1.4')]

lib_sources += files(
  'array.c',
  'integer.c',
  'member.c',
  'pickle.c',
  'python.c',
  'unpack.c',
  'zip.c',
  'zip_layout.c',
)
