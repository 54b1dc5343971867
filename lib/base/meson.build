lib_sources += files(
  'box.c',
  'cgroup.c',
  'dtype.c',
  'error.c',
  'float_mode.c',
  'mailbox.c',
  'map.c',
  'memory.c',
  'options.c',
  'path.c',
  'system.c',
  'text.c',
)
