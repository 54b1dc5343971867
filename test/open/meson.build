suites += {'open': files('limits.c', 'open.c', 'ordinary.c', '../foreign/torch/craft.c') + on_disk_support}
