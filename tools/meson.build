subdir('cli')

# Declared here so that it is built as tools/h5ckpt. With the library linked in, it runs from any prefix.
h5ckpt_command = executable(
  'h5ckpt', command_sources,
  include_directories: public_includes,
  link_with: libh5ckpt.get_static_lib(),
  dependencies: [jansson, libm],
  install: true,
)

subdir('examples')
subdir('bench')
