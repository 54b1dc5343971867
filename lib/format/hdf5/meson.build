lib_sources += files(
  'datasets.c',
  'header.c',
  'image.c',
  'index.c',
  'index_decode.c',
  'index_encode.c',
  'layout.c',
  'library.c',
  'memory_driver.c',
  'objects.c',
  'parts.c',
  'reader.c',
  'types.c',
  'verify.c',
  'writer.c',
)

subdir('scan')
