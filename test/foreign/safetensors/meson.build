suites += {'safetensors': files('read.c', 'write.c') + on_disk_support}
