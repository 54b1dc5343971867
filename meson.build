project(
  'h5ckpt', 'c',
  version: '1.2.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=release'],
)

if host_machine.endian() != 'little'
  error('h5ckpt needs a little-endian machine')
endif

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_XOPEN_SOURCE=700', '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments(
    '-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2',
    '-Wno-sign-conversion', '-Wundef', '-Wno-missing-field-initializers',
    # TF.js weights are decoded with two roundings, which a fused multiply-add would make one.
    '-ffp-contract=off',
  ),
  language: 'c',
)
# Apple's headers hide parts of POSIX.1-2008 itself, such as mkdtemp, under _XOPEN_SOURCE alone.
if host_machine.system() == 'darwin'
  add_project_arguments('-D_DARWIN_C_SOURCE', language: 'c')
endif

# Debian's plain "hdf5" is the Open MPI build whenever that is installed.
hdf5_package = get_option('hdf5_package')
if hdf5_package == ''
  hdf5_package = dependency('hdf5-serial', method: 'pkg-config', required: false).found() ? 'hdf5-serial' : 'hdf5'
endif
hdf5 = dependency(hdf5_package, version: '>= 1.10.5', include_type: 'system')
xxhash = dependency('libxxhash', version: '>= 0.8.0')
threads = dependency('threads')
libm = cc.find_library('m', required: false)
cc.has_header('uthash.h', required: true)

public_includes = include_directories('include')
install_headers(
  'include/h5ckpt.h', 'include/h5ckpt_bind.h', 'include/h5ckpt_cuda.h', 'include/h5ckpt_opencl.h',
  'include/h5ckpt_team.h',
)
# The headers and the man page refer to the manual.
if not meson.is_subproject()
  install_subdir('docs', install_dir: get_option('datadir') / 'doc' / 'h5ckpt')
  install_data('README.md', install_dir: get_option('datadir') / 'doc' / 'h5ckpt')
endif

subdir('lib')
if get_option('tools')
  subdir('tools')
endif

check = dependency('check', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check.found() and get_option('tools')
  subdir('test')
endif
