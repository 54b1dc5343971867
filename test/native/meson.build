suites += {'h5ckpt': files(
  'damage.c', 'golden.c', 'mappings.c', 'overwrite.c', 'partial.c', 'parts.c', 'tree.c',
)}

executable(
  'make_golden', 'make_golden.c', '../support/sample.c',
  include_directories: '../support',
  dependencies: h5ckpt_dep,
  build_by_default: false,
)
