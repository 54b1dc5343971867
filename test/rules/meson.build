suites += {'rules': files('automaton.c', 'patterns.c', 'walk.c')}
