lib_sources += files(
  'access.c',
  'box.c',
  'cgroup.c',
  'dtype.c',
  'error.c',
  'float_mode.c',
  'map.c',
  'memory.c',
  'options.c',
  'path.c',
  'system.c',
  'text.c',
)
