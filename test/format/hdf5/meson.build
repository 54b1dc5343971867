suites += {
  'hdf5': files('common.c', 'plain.c', 'refusals.c', 'edits.c', 'damage.c', 'lost_checksums.c', 'tree.c', 'write.c'),
}
