lib_sources += files(
  'flat.c',
  'json.c',
  'registry.c',
  'replace.c',
  'weight_map.c',
)

foreach format : ['container', 'gguf', 'h5ckpt', 'hdf5', 'keras', 'numpy', 'safetensors', 'tensorflow', 'tfjs', 'torch']
  subdir(format)
endforeach
