suites += {'team': files('team.c', '../../tools/bench/thread_team.c')}
