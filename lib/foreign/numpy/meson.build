lib_sources += files('format.c')
if 'numpy' in formats or 'torch' in formats
  lib_sources += files('types.c')
endif
if 'numpy' not in formats
  subdir_done()
endif

lib_sources += files(
  'header.c',
  'reader.c',
)
