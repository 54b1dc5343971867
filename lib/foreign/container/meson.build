lib_dependencies += [dependency('libzip', version: '>= 1.7'), dependency('libzstd', version: '>= 1.4')]

lib_sources += files(
  'array.c',
  'flat.c',
  'integer.c',
  'json.c',
  'member.c',
  'pickle.c',
  'python.c',
  'unpack.c',
  'weight_map.c',
  'zip.c',
  'zip_layout.c',
)
