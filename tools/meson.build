subdir('cli')

# Declared here so that it is built as tools/h5ckpt. With the library linked in, it runs from any prefix.
command_links = {'link_with': libh5ckpt.get_static_lib(), 'dependencies': [libm, threads]}
h5ckpt_command = executable(
  'h5ckpt', command_sources,
  include_directories: public_includes,
  kwargs: command_links,
  install: true,
)

subdir('examples')
subdir('bench')
if get_option('python')
  subdir('python')
endif
