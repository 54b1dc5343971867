lib_sources += files(
  'decode.c',
  'encode.c',
  'header.c',
  'index.c',
  'parts.c',
  'roles.c',
  'ruin.c',
  'search.c',
  'tokens.c',
)
