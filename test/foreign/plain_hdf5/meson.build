suites += {'hdf5': suites['hdf5'] + files('write.c')}
