lib_sources += files(
  'checks.c',
  'find.c',
  'only_model.c',
  'open.c',
)
