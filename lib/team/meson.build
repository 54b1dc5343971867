lib_sources += files(
  'ragged.c',
  'team.c',
)
