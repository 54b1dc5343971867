# --wrap reaches the static library's objects, and not a shared libhdf5. The names are glibc's for 64-bit offsets.
wrapped = [
  'malloc', 'calloc', 'realloc', 'aligned_alloc', 'free',
  'open64', 'openat64', 'opendir', 'readdir64', 'close', 'stat64', 'fstatat64', 'fstat64', 'mkdir', 'mmap64',
  'pread64', 'pwrite64', 'fallocate64', 'fsync',
  'rename', 'renameat', 'renameat2', 'linkat', 'unlink', 'unlinkat',
  'pthread_create', 'fcntl64',
]
wrap_args = []
foreach name : wrapped
  wrap_args += '-Wl,--wrap=' + name
endforeach

if cc.has_header_symbol('features.h', '__GLIBC__')
  test_faults = executable(
    'test_faults', 'background.c', 'faults.c', 'file_systems.c', 'kills.c', 'media.c', 'mounts.c', 'order.c',
    'readers.c', 'scenarios.c', 'sweeps.c', '../../tools/bench/thread_team.c', state_sources,
    include_directories: '../manager',
    dependencies: test_dep,
    link_args: wrap_args,
  )
  # The longest suite starts first. It makes and deletes files in each trial, which takes less time in memory.
  test('faults', test_faults, env: fs.is_dir('/dev/shm') ? {'TMPDIR': '/dev/shm'} : {}, priority: 1, timeout: 1200)
endif
