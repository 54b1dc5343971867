demo_example = executable('demo', 'demo.c', 'network.c', dependencies: [h5ckpt_dep, libm])
train_example = executable('train', 'train.c', 'network.c', dependencies: [h5ckpt_dep, libm])
subdir('mpi')
subdir('state')
