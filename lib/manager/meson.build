lib_sources += files(
  'evidence.c', 'examine.c', 'folder.c', 'manager.c', 'resume.c', 'retention.c', 'run.c', 'signals.c', 'steps.c',
  'sweep.c',
)
