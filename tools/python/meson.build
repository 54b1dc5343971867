# What is tagged python-runtime here is all that a wheel holds.
package_python = import('python').find_installation(pure: false)

# The library's functions stay hidden, so that they cannot be confused with those of a libh5ckpt in the same process.
export_only_init = host_machine.system() == 'darwin' ? '-Wl,-exported_symbol,_PyInit__native' : '-Wl,--exclude-libs,ALL'

# extension_module() knows the stable ABI only from Meson 1.3 on.
python_extension = shared_module(
  '_native',
  files(
    'native/catalog.c',
    'native/flat.c',
    'native/graph.c',
    'native/manager.c',
    'native/module.c',
    'native/options.c',
    'native/read.c',
    'native/region.c',
    'native/transfer.c',
    'native/values.c',
  ),
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: '-DPy_LIMITED_API=0x030b0000',
  include_directories: public_includes,
  dependencies: package_python.dependency().as_system(),
  link_with: libh5ckpt.get_static_lib(),
  link_args: export_only_init,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_python.get_install_dir(subdir: 'h5ckpt'),
  install_tag: 'python-runtime',
)

packaged_command = executable(
  'h5ckpt',
  objects: h5ckpt_command.extract_all_objects(recursive: false),
  kwargs: command_links,
  install: true,
  install_dir: package_python.get_install_dir(subdir: '_h5ckpt_command'),
  install_tag: 'python-runtime',
)

foreach package : ['h5ckpt', '_h5ckpt_command']
  install_subdir(
    package,
    exclude_directories: '__pycache__',
    install_dir: package_python.get_install_dir(),
    install_tag: 'python-runtime',
  )
endforeach

alias_target('python-package', python_extension, packaged_command)
