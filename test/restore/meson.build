suites += {
  'restore': files('model.c', 'bindings.c', 'dotted.c', 'hooks.c', 'mapping.c', 'nodes.c', 'reading.c', 'rules.c',
    'scenarios.c', 'shards.c', 'strides.c'),
}
