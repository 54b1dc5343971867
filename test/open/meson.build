suites += {'open': files('limits.c', 'open.c') + on_disk_support}
