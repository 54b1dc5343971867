url_libraries = []
has_urls = true
foreach name, version : {'libcurl': '7.87', 'expat': '2.2', 'jansson': '2.11'}
  url_libraries += dependency(name, version: '>= ' + version, required: get_option('curl'))
  has_urls = has_urls and url_libraries[-1].found()
endforeach
summary('s3:// and http(s)://', has_urls, bool_yn: true, section: 'Storage')

if has_urls
  lib_args += '-DHC_WITH_URLS'
  # Were libcurl named in our .pc file, `pkg-config --static` would ask for a dozen libraries of libcurl's, whose
  # development packages few people have.
  curl = url_libraries[0]
  if curl.type_name() == 'pkgconfig'
    curl = declare_dependency(
      compile_args: '-I' + curl.get_variable('includedir'),
      link_args: ['-L' + curl.get_variable('libdir'), '-lcurl'],
    )
  endif
  lib_dependencies += [curl, url_libraries[1], url_libraries[2]]
  lib_sources += files(
    'address.c',
    'backend.c',
    'http.c',
    'keys.c',
    'names.c',
    'object.c',
    'profile.c',
    'read.c',
    'request.c',
    'settings.c',
    'upload.c',
    'write.c',
    'xml.c',
  )
else
  lib_sources += files('left_out.c')
endif
