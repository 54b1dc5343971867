lib_sources += files(
  'garbage.c',
  'known_files.c',
  'registry.c',
  'replace.c',
)
