# Installation, the headers and the ABI are checked by tools/dev.d/packaging.sh, since they need builds of their own.
suites += {'guest': files(
  'guest_callback.c', 'guest_floats.c', 'guest_hdf5.c', 'guest_json.c', 'guest_process.c', 'workout.c',
)}

# The consumers are declared so that clang-tidy knows their flags.
foreach name : ['bind', 'main']
  executable('consumer_' + name, 'consumer' / name + '.c', dependencies: h5ckpt_dep, build_by_default: false)
endforeach

test('sizes', executable('consumer_sizes', 'consumer/sizes.c', dependencies: h5ckpt_dep))

manual_libraries = [libh5ckpt.get_shared_lib()]
if mpi.found()
  executable('consumer_mpi', 'consumer/mpi.c', dependencies: h5ckpt_mpi_dep, build_by_default: false)
  manual_libraries += libh5ckpt_mpi.get_shared_lib()
endif
sanitize = get_option('b_sanitize') == 'none' ? [] : ['-fsanitize=' + get_option('b_sanitize')]
test(
  'manual', python,
  args: [
    files('manual.py'), meson.project_source_root(), h5ckpt_command, manual_libraries, '--', cc.cmd_array(), sanitize,
  ],
  timeout: 600,
)
