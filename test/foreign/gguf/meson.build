suites += {'gguf': files('read.c', '../torch/craft.c') + on_disk_support}
