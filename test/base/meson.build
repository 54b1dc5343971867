suites += {'base': files('cgroup.c', 'options.c', 'text.c')}
