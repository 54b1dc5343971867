if 'safetensors' in formats
  llm_example = executable('llm', 'llm.c', 'model.c', dependencies: [h5ckpt_dep, format_libraries['jansson'], libm])
endif
