suites += {'index': files('index.c') + on_disk_support}
