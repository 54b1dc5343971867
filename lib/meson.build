lib_includes = [public_includes, include_directories('.')]
lib_dependencies = [hdf5, xxhash, threads, libm]
lib_sources = []
lib_args = ['-DHC_VERSION="@0@"'.format(meson.project_version())]

if cc.has_header('xxh_x86dispatch.h') and cc.has_function('XXH3_64bits_dispatch', dependencies: xxhash)
  xxhash_args = ['-DHC_HAVE_XXH_DISPATCH']
  lib_args += xxhash_args
endif
if get_option('posix_only')
  lib_args += '-DHC_POSIX_ONLY'
endif

# From the bottom up: a folder includes only those before it.
foreach folder : [
  'base', 'catalog', 'graph', 'team', 'rules', 'storage', 'codec', 'transfer', 'index', 'registry', 'hdf5', 'native',
  'foreign', 'open', 'restore', 'save', 'manager',
]
  subdir(folder)
endforeach

version_script = meson.current_source_dir() / 'h5ckpt.map'
libh5ckpt = both_libraries(
  'h5ckpt', lib_sources,
  c_args: lib_args,
  include_directories: lib_includes,
  dependencies: lib_dependencies,
  gnu_symbol_visibility: 'hidden',
  link_args: cc.get_supported_link_arguments('-Wl,--version-script=' + version_script),
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)

linked = get_option('default_library') == 'static' ? libh5ckpt.get_static_lib() : libh5ckpt.get_shared_lib()
h5ckpt_dep = declare_dependency(link_with: linked, include_directories: public_includes)
meson.override_dependency('h5ckpt', h5ckpt_dep)

# For tests: the library's own objects, with its private headers.
h5ckpt_internal_dep = declare_dependency(
  link_with: libh5ckpt.get_static_lib(),
  include_directories: lib_includes,
  compile_args: lib_args,
  dependencies: lib_dependencies,
)

pkgconfig = import('pkgconfig')
pkgconfig.generate(libh5ckpt, description: 'A checkpoint store for C programs, on HDF5')

subdir('mpi')

# Meson's own module for these would need CMake to be installed.
fs = import('fs')
cmake_values = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'LIBRARY': fs.name(libh5ckpt.get_shared_lib().full_path()),
  'MPI_LIBRARY': mpi.found() ? fs.name(libh5ckpt_mpi.get_shared_lib().full_path()) : '',
}
foreach name : ['h5ckptConfig.cmake', 'h5ckptConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake' / 'h5ckpt',
    install_tag: 'devel',
  )
endforeach
