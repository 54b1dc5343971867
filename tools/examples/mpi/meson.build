if mpi.found()
  heat = executable('heat', 'heat.c', dependencies: h5ckpt_mpi_dep)
  particles = executable('particles', 'particles.c', dependencies: h5ckpt_mpi_dep)
endif
