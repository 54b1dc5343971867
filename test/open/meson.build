suites += {'open': files('limits.c', 'open.c', 'ordinary.c', '../format/torch/craft.c') + on_disk_support}
