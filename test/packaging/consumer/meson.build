project('consumer', 'c')
h5ckpt = dependency('h5ckpt', version: '>= 1.0', fallback: 'h5ckpt', default_options: ['tools=false'])
executable('consumer', 'main.c', dependencies: h5ckpt)
