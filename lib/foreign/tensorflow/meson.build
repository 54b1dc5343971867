lib_dependencies += [dependency('libprotobuf-c', version: '>= 1.3'), dependency('snappy')]

lib_sources += custom_target(
  input: 'messages.proto',
  output: ['messages.pb-c.c', 'messages.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@PLAINNAME@'],
)
lib_sources += files(
  'bundle.c',
  'crc.c',
  'locate.c',
  'objects.c',
  'read.c',
  'slices.c',
  'slots.c',
  'string_tensor.c',
  'table.c',
  'values.c',
)
