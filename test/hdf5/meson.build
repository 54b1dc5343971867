suites += {
  'hdf5': files('chunks.c', 'common.c', 'plain.c', 'refusals.c', 'edits.c', 'flipped.c', 'damage.c', 'lost_checksums.c', 'tree.c'),
}
