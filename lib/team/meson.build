lib_sources += files(
  'team.c',
)
