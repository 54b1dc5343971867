lib_sources += files('format.c')
if 'safetensors' in formats or 'torch' in formats
  lib_sources += files('header.c')
endif
if 'safetensors' not in formats
  subdir_done()
endif

lib_sources += files(
  'place.c',
  'reader.c',
  'writer.c',
)
