lib_sources += files(
  'box.c',
  'dtype.c',
  'error.c',
  'map.c',
  'memory.c',
  'options.c',
  'path.c',
  'system.c',
  'text.c',
)
