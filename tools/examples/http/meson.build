curl = dependency('libcurl', version: '>= 7.85', required: get_option('curl'), include_type: 'system')
if curl.found()
  http_storage_dep = declare_dependency(sources: files('http_storage.c'), include_directories: '.', dependencies: curl)
  fetch_node_example = executable('fetch_node', 'fetch_node.c', dependencies: [h5ckpt_dep, http_storage_dep])
endif
