lib_sources += files(
  'checks.c',
  'find.c',
  'open.c',
)
