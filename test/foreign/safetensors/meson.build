suites += {'safetensors': files('read.c', 'write.c')}
