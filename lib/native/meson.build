lib_sources += files(
  'reader.c',
  'rows.c',
  'salvage.c',
  'verify.c',
)

subdir('write')
