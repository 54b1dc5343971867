lib_sources += files(
  'datasets.c',
  'image.c',
  'image_cache.c',
  'mappings.c',
  'memory_driver.c',
  'objects.c',
  'plain_tree.c',
)
