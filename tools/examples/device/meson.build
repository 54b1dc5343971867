opencl = dependency('OpenCL', required: get_option('opencl'), include_type: 'system')
if opencl.found()
  train_opencl_example = executable('train_opencl', 'opencl.c', dependencies: [h5ckpt_dep, opencl])
endif
cuda_example = files('cuda.cu')
