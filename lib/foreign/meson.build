# The libraries that each format needs, with their least versions.
json_library = {'jansson': '2.11'}
zip_library = {'libzip': '1.7'}
format_needs = {
  'gguf': {},
  'keras': json_library + zip_library,
  'numpy': zip_library,
  'safetensors': json_library,
  'tensorflow': {'libprotobuf-c': '1.3', 'snappy': '1'},
  'tfjs': json_library,
  'torch': json_library + zip_library + {'libzstd': '1.4'},
}
protoc = find_program('protoc-c', required: get_option('tensorflow'))

formats = []
format_libraries = {}
foreach format, needs : format_needs
  is_on = get_option(format).allowed() and (format != 'tensorflow' or protoc.found())
  found = {}
  foreach name, version : needs
    found += {name: dependency(name, version: '>= ' + version, required: get_option(format))}
    is_on = is_on and found[name].found()
  endforeach
  if is_on
    formats += format
    format_libraries += found
    lib_args += '-DHC_WITH_' + format.to_upper()
  endif
  summary(format, is_on, bool_yn: true, section: 'Formats')
endforeach
foreach name, library : format_libraries
  lib_dependencies += library
endforeach
has_all_formats = formats.length() == format_needs.keys().length()

foreach folder : ['container', 'plain_hdf5'] + format_needs.keys()
  subdir(folder)
endforeach
