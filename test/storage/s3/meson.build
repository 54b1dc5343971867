if not has_urls
  subdir_done()
endif

suites += {'s3_settings': files('settings.c')}

s3_programs = [executable('s3_driver', 'driver.c', dependencies: h5ckpt_dep), h5ckpt_command, train_example]
s3_environment = {'DRIVER': s3_programs[0].full_path(), 'H5CKPT': s3_programs[1].full_path(), 'TRAIN': s3_programs[2].full_path()}
s3_environment += {'HAS_LOCKS': (host_machine.system() == 'linux' and not get_option('posix_only')).to_string()}
if mpi.found()
  s3_programs += heat
  s3_environment += {'HEAT': heat.full_path()}
endif
foreach name : ['buckets', 'faults', 'web']
  test(
    's3_' + name, python,
    args: ['-B', files(name + '.py')],
    env: s3_environment,
    depends: s3_programs,
    timeout: 600,
  )
endforeach
