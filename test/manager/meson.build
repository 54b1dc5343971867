state_sources = files('state.c', '../support/bucket.c')

suites += {
  'manager': files(
    'base.c', 'earlier_run.c', 'errors.c', 'leftovers.c', 'proof.c', 'random.c', 'resume.c', 'retention.c', 'run.c',
    'signals.c', 'steps.c',
  ) + state_sources,
  'threads': files('threads.c', '../save/combinations_on_threads.c') + state_sources + random_trial,
}

test(
  'training', executable('test_training', 'training.c', dependencies: test_dep),
  env: {'DEMO': demo_example.full_path(), 'TRAIN': train_example.full_path()},
  depends: [demo_example, train_example],
  timeout: 600,
)
