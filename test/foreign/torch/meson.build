suites += {
  'torch': files('archives.c', 'distributed.c', 'outlines.c', 'values.c'),
}
