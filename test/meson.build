# The system's Python, since that is where Debian's h5py is.
python = find_program('/usr/bin/python3', 'python3')

test_args = [
  '-DTEST_DATA="@0@"'.format(meson.current_source_dir() / 'data'),
  '-DTEST_SOURCES="@0@"'.format(meson.current_source_dir()),
  '-DTEST_PYTHON="@0@"'.format(python.full_path()),
  cc.get_supported_arguments('-Wno-gnu-zero-variadic-macro-arguments'),
]
test_support = static_library(
  'support', 'support/main.c', 'support/support.c',
  c_args: test_args,
  dependencies: [check, h5ckpt_internal_dep],
)
test_dep = declare_dependency(
  link_with: test_support,
  include_directories: 'support',
  compile_args: test_args,
  dependencies: [check, h5ckpt_internal_dep],
)

# A folder adds `name: files` for each Check program, or declares a test itself if it needs more.
suites = {}
foreach folder : [
  'base', 'catalog', 'graph', 'rules', 'storage', 'codec', 'transfer', 'open', 'restore', 'save', 'team', 'mpi',
  'native', 'hdf5', 'foreign/safetensors', 'foreign/tensorflow', 'foreign/tfjs',
  'foreign/gguf', 'foreign/keras', 'foreign/numpy', 'foreign/torch',
  'manager', 'faults', 'examples', 'packaging', 'tools', 'fuzz',
]
  subdir(folder)
endforeach

foreach name, sources : suites
  test(name, executable('test_' + name, sources, dependencies: test_dep), timeout: 600)
endforeach
