lib_sources += files('json_file.c', 'json_parser.c', 'zip_parser.c')

if formats.length() > 0
  lib_sources += files('array.c', 'flat.c', 'member.c', 'unpack.c')
endif
if 'jansson' in format_libraries
  lib_args += '-DHC_WITH_JSON'
  lib_sources += files('json.c', 'weight_map.c')
endif
if 'libzip' in format_libraries
  lib_args += '-DHC_WITH_ZIP'
  lib_sources += files('zip.c', 'zip_layout.c')
endif
if 'torch' in formats
  lib_sources += files('integer.c', 'pickle.c', 'python.c')
endif
