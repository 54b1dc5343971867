# The system's Python, since that is where Debian's h5py is.
python = find_program('/usr/bin/python3', 'python3')
# An independent deflate and CRC-32.
zlib = dependency('zlib')

test_args = [
  '-DTEST_DATA="@0@"'.format(meson.current_source_dir() / 'data'),
  '-DTEST_SOURCES="@0@"'.format(meson.current_source_dir()),
  '-DTEST_PYTHON="@0@"'.format(python.full_path()),
  cc.get_supported_arguments('-Wno-gnu-zero-variadic-macro-arguments'),
]
# What several suites use is compiled, and linted, once.
test_support = static_library(
  'support', 'support/compare.c', 'support/main.c', 'support/sample.c', 'support/support.c',
  'foreign/torch/craft.c', '../tools/bench/simulated_device.c', '../tools/bench/thread_team.c',
  include_directories: 'support',
  c_args: test_args,
  dependencies: [check, h5ckpt_internal_dep],
)
test_dep = declare_dependency(
  link_with: test_support,
  include_directories: 'support',
  compile_args: test_args,
  dependencies: [check, h5ckpt_internal_dep, zlib],
)

# A folder adds `name: files` for each Check program, or declares a test itself if it needs more.
suites = {}
folders = [
  'base', 'catalog', 'graph', 'rules', 'storage', 'codec', 'transfer', 'index', 'registry',
  'open', 'restore', 'save', 'team', 'mpi', 'native', 'hdf5', 'foreign/plain_hdf5', 'manager',
]
if has_all_formats
  folders += [
    'foreign/safetensors', 'foreign/tensorflow', 'foreign/tfjs',
    'foreign/gguf', 'foreign/keras', 'foreign/numpy', 'foreign/torch',
    'faults', 'examples', 'packaging', 'tools', 'fuzz', 'storage/s3',
  ]
endif
foreach folder : folders
  subdir(folder)
endforeach

# The other suites use foreign formats in some of their tests.
core_suites = [
  'base', 'catalog', 'changing', 'codec', 'graph', 'h5ckpt', 'index', 'left_out', 'leftovers', 'nans', 'transfer',
]

foreach name, sources : suites
  if has_all_formats or name in core_suites
    test(name, executable('test_' + name, sources, dependencies: test_dep), timeout: 600)
  endif
endforeach
