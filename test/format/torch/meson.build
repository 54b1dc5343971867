suites += {'torch': files('archives.c', 'craft.c', 'distributed.c', 'values.c') + on_disk_support}
