llm_example = executable('llm', 'llm.c', 'model.c', dependencies: [h5ckpt_dep, jansson, libm])
