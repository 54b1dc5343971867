suites += {'storage': files('access.c', 'elsewhere.c', 'publish.c')}
suites += {'flaky': files('flaky.c')}
suites += {'rereads': files('rereads.c')}
