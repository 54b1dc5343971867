suites += {'team': files('team.c', 'ragged.c', 'background.c')}

# It counts opens through --wrap, which Apple's linker lacks.
if cc.has_link_argument('-Wl,--wrap=hc_open_to_read')
  test(
    'restart',
    executable(
      'test_restart', 'restart.c',
      dependencies: test_dep,
      link_args: '-Wl,--wrap=hc_open_to_read',
    ),
    timeout: 600,
  )
endif
