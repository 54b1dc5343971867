lib_sources += files(
  'attributes.c', 'changes.c', 'check.c', 'container.c', 'dataset.c', 'element.c', 'heap.c', 'links.c',
  'lookup3.c', 'object.c', 'opening.c', 'pieces.c', 'reconcile.c', 'saved.c', 'scan.c', 'slab.c',
  'string_values.c', 'structure.c', 'tensor.c', 'virtual.c', 'walk.c',
)
