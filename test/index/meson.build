suites += {'index': files('index.c')}
