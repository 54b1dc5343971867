suites += {
  'restore': files('model.c', 'bindings.c', 'hooks.c', 'nodes.c', 'reading.c', 'rules.c', 'scenarios.c', 'shards.c',
    'strides.c'),
}
