command_sources = files(
  'cat.c',
  'compare.c',
  'convert.c',
  'diff.c',
  'graph.c',
  'input.c',
  'json.c',
  'labels.c',
  'ls.c',
  'ls_json.c',
  'ls_steps.c',
  'main.c',
  'output.c',
  'parts.c',
  'progress.c',
  'stats.c',
  'stream.c',
  'tree.c',
  'values.c',
  'verify.c',
)

install_man('h5ckpt.1')
install_data(
  'h5ckpt.bash',
  rename: 'h5ckpt',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
