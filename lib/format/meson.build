lib_sources += files(
  'flat.c',
  'json.c',
  'registry.c',
  'replace.c',
)

foreach format : ['h5ckpt', 'hdf5', 'safetensors', 'tensorflow', 'tfjs']
  subdir(format)
endforeach
