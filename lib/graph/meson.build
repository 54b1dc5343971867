lib_sources += files(
  'binding.c',
  'graph.c',
)
