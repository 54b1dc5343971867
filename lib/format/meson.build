lib_sources += files(
  'flat.c',
  'garbage.c',
  'json.c',
  'known_files.c',
  'registry.c',
  'replace.c',
  'shard_owner.c',
  'weight_map.c',
)

foreach format : ['container', 'gguf', 'h5ckpt', 'hdf5', 'keras', 'numpy', 'safetensors', 'tensorflow', 'tfjs', 'torch']
  subdir(format)
endforeach
