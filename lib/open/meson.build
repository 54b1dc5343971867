lib_sources += files(
  'checks.c',
  'find.c',
  'latest_step.c',
  'only_model.c',
  'open.c',
)
