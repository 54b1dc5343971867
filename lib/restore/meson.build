lib_sources += files(
  'alias.c',
  'deliver.c',
  'findings.c',
  'footprint.c',
  'load.c',
  'match.c',
  'read.c',
  'report.c',
  'restore.c',
  'suggest.c',
  'verify.c',
  'walk.c',
)
