# The benchmarks read their peak memory from /proc, and call glibc's malloc_trim.
if host_machine.system() != 'linux' or not cc.has_function('malloc_trim')
  subdir_done()
endif

executable('cases', 'cases.c', 'measure.c', 'thread_team.c', dependencies: [h5ckpt_dep, threads])
executable('device', 'device.c', 'measure.c', 'simulated_device.c', dependencies: [h5ckpt_dep, threads])
executable('ranks', 'ranks.c', 'measure.c', 'thread_team.c', dependencies: [h5ckpt_dep, threads])
shared_module('limits', 'limits.c', dependencies: threads)
