foreach format : ['container', 'plain_hdf5', 'gguf', 'keras', 'numpy', 'safetensors', 'tensorflow', 'tfjs', 'torch']
  subdir(format)
endforeach
