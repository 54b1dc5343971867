suites += {
  'hdf5_scan': files('common.c', 'plain.c', 'refusals.c', 'edits.c', 'damage.c', 'tree.c'),
}
