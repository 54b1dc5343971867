suites += {'transfer': files('copy.c', 'parallel.c', 'read.c', 'stream.c'), 'device': files('device.c')}
