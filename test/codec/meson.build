suites += {'codec': files('cast.c', 'chunk.c', 'crc32.c')}
