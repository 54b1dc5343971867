lib_sources += files(
  'damage.c',
  'decode.c',
  'encode.c',
  'header.c',
  'index.c',
  'parts.c',
  'roles.c',
  'search.c',
  'tokens.c',
)
