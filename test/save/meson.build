suites += {'save': files('convert.c', 'layout.c', 'losses.c', 'save.c', 'scenarios.c') + on_disk_support}

random_trial = files('random/array.c', 'random/checkpoint.c', 'random/model.c', 'random/trial.c') + on_disk_support
suites += {'combinations': files('combinations.c') + random_trial}
suites += {'incremental': files('incremental.c', 'incremental_random.c', '../../tools/bench/thread_team.c') + on_disk_support}
suites += {'compressed': files('compressed.c', '../../tools/bench/thread_team.c') + on_disk_support}
suites += {'leftovers': files('incremental_leftovers.c', '../../tools/bench/thread_team.c') + on_disk_support}
suites += {'nans': files('nans.c', '../../tools/bench/thread_team.c') + on_disk_support}
