test('example_finetune', finetune_example, workdir: meson.current_build_dir())
test('example_hooks', hooks_example, workdir: meson.current_build_dir())
test('example_gpt2_arena', python, args: [gpt2_arena_check, gpt2_arena_example])
test('example_llm', python, args: [files('llm.py'), llm_example, h5ckpt_command], timeout: 600)

# A machine may have OpenCL's headers and no platform, so this must be asked for.
if get_option('opencl').enabled()
  test(
    'example_opencl', executable('test_opencl', 'opencl.c', dependencies: [test_dep, opencl]),
    env: {'TRAIN': train_opencl_example.full_path(), 'POCL_CACHE_DIR': meson.current_build_dir() / 'pocl'},
    depends: train_opencl_example,
    timeout: 600,
  )
endif

nvcc = find_program('nvcc', required: false)
if nvcc.found()
  test(
    'example_cuda_compiles', nvcc,
    args: [
      '--Werror=all-warnings', '-I', meson.project_source_root() / 'include', '-c', cuda_example,
      '-o', meson.current_build_dir() / 'train_cuda.o',
    ],
    timeout: 600,
  )
endif
