mpi = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
if not mpi.found()
  subdir_done()
endif

libh5ckpt_mpi = both_libraries(
  'h5ckpt-mpi', 'mpi.c',
  dependencies: [h5ckpt_dep, mpi],
  gnu_symbol_visibility: 'hidden',
  # MPI_Finalize calls back into this library, so a dlclose must leave it loaded.
  link_args: cc.get_supported_link_arguments('-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'),
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
install_headers('../../include/h5ckpt_mpi.h')

h5ckpt_mpi_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? libh5ckpt_mpi.get_static_lib() : libh5ckpt_mpi.get_shared_lib(),
  dependencies: [h5ckpt_dep, mpi],
)
meson.override_dependency('h5ckpt-mpi', h5ckpt_mpi_dep)

# MPI's own flags come with it, so that a plain compiler works as well as mpicc.
pkgconfig.generate(libh5ckpt_mpi, description: 'h5ckpt across machines, on MPI', libraries: [libh5ckpt, mpi])
