if not mpi.found()
  subdir_done()
endif

ranks = executable('ranks', 'ranks.c', dependencies: h5ckpt_mpi_dep)
finalize = executable('finalize', 'finalize.c', dependencies: h5ckpt_mpi_dep)
test(
  'mpi',
  executable(
    'test_mpi', 'mpi.c',
    c_args: [
      '-DMPIRUN="@0@"'.format(find_program('mpirun').full_path()),
      '-DRANKS="@0@"'.format(ranks.full_path()),
      '-DFINALIZE="@0@"'.format(finalize.full_path()),
      '-DHEAT="@0@"'.format(heat.full_path()),
      '-DPARTICLES="@0@"'.format(particles.full_path()),
    ],
    dependencies: test_dep,
  ),
  depends: [ranks, finalize, heat, particles],
  timeout: 600,
)
