suites += {'storage': files('access.c', 'elsewhere.c', 'publish.c')}
suites += {'flaky': files('flaky.c')}
suites += {'rereads': files('rereads.c')}

if host_machine.system() == 'linux' and cc.has_header_symbol('features.h', '__GLIBC__') and not get_option('posix_only')
  direct_wraps = []
  foreach name : ['fstatfs64', 'mincore', 'fcntl64', 'open64', 'close', 'pwrite64', 'pread64']
    direct_wraps += '-Wl,--wrap=' + name
  endforeach
  test('direct', executable('test_direct', 'direct.c', dependencies: test_dep, link_args: direct_wraps), timeout: 600)
endif
