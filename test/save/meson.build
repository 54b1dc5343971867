suites += {'save': files('convert.c', 'layout.c', 'save.c', 'scenarios.c') + on_disk_support}
