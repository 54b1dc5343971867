suites += {
  'torch': files('archives.c', 'craft.c', 'distributed.c', 'outlines.c', 'values.c', '../../../tools/bench/thread_team.c')
  + on_disk_support,
}
