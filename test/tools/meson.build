test(
  'command',
  executable(
    'test_command',
    'command.c', 'convert.c', 'diff.c', 'folders.c', 'foreign.c', 'listing.c', 'losses.c', 'merge.c', 'salvage.c',
    'model_folder.c', 'set.c', 'usage.c', 'values.c', 'verify.c',
    c_args: '-DTEST_COMMAND="@0@"'.format(h5ckpt_command.full_path()),
    dependencies: test_dep,
  ),
  depends: h5ckpt_command,
  timeout: 600,
)

foreach samples : ['safetensors', 'hdf5', 'tf', 'tfjs', 'torch', 'dcp', 'numpy', 'gguf', 'keras', 'packed/tf_multi_block.tar.gz']
  test(
    'samples_' + samples.split('/')[0], python,
    args: [files('check_samples.py'), h5ckpt_command, meson.current_source_dir() / '..' / 'data' / samples],
    timeout: 600,
  )
endforeach
