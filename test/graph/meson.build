suites += {'graph': files('building.c', 'round_trip.c')}
