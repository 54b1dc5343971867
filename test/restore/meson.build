suites += {
  'restore': files('model.c', 'nodes.c', 'rules.c', 'scenarios.c'),
}
