lib_sources += files('format.c', 'locate.c')
if 'tensorflow' not in formats
  subdir_done()
endif

lib_sources += custom_target(
  input: 'messages.proto',
  output: ['messages.pb-c.c', 'messages.pb-c.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@PLAINNAME@'],
)
lib_sources += files(
  'bundle.c',
  'objects.c',
  'read.c',
  'slices.c',
  'slots.c',
  'string_tensor.c',
  'table.c',
  'values.c',
)
