suites += {'save': files('convert.c', 'layout.c', 'losses.c', 'outlines.c', 'overlay.c', 'save.c', 'scenarios.c')}

random_trial = files('random/array.c', 'random/checkpoint.c', 'random/model.c', 'random/trial.c')
suites += {'combinations': files('combinations.c') + random_trial}
suites += {'incremental': files('incremental.c', 'incremental_random.c')}
suites += {'compressed': files('compressed.c')}
suites += {'leftovers': files('incremental_leftovers.c')}
suites += {'changing': files('changing.c')}
suites += {'overflow': files('overflow.c')}
suites += {'pairs': files('pairs.c')}
suites += {'targets': files('targets.c')}
suites += {'nans': files('nans.c')}

# It holds the library's threads back through --wrap, which Apple's linker lacks.
if cc.has_link_argument('-Wl,--wrap=hc_thread_start')
  test(
    'exit', executable('test_exit', 'exit.c', dependencies: test_dep, link_args: '-Wl,--wrap=hc_thread_start'),
    timeout: 600,
  )
endif

test(
  'unload',
  executable('test_unload', 'unload.c', include_directories: public_includes, dependencies: dependency('dl')),
  args: [libh5ckpt.get_shared_lib(), meson.current_build_dir() / 'unload.h5'],
)
