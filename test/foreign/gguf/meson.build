suites += {'gguf': files('read.c')}
