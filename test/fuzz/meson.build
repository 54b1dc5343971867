# tools/fuzz runs these under libFuzzer; otherwise each replays its corpus as a test.
fuzzing = get_option('fuzzers')
fuzz_support = static_library('fuzz', 'fuzz.c', fuzzing ? [] : 'replay.c', dependencies: h5ckpt_internal_dep)
replay = find_program('replay.sh')

foreach target : ['chunk', 'dcp', 'gguf', 'index', 'names', 'numpy', 'safetensors', 'tensorflow', 'tfjs', 'torch']
  program = executable(
    'fuzz_' + target, target + '.c',
    link_with: fuzz_support,
    link_args: fuzzing ? '-fsanitize=fuzzer' : [],
    dependencies: [h5ckpt_internal_dep, zlib],
  )
  if not fuzzing
    corpus = meson.current_source_dir() / 'corpus' / target + '.tar.gz'
    test('fuzz_' + target, replay, args: [program, corpus], timeout: 600)
  endif
endforeach

# It replaces glibc's malloc, or else leaves that to a sanitizer.
if cc.has_function('__libc_malloc') and not meson.is_cross_build()
  flips = executable('flips', 'flips.c', dependencies: h5ckpt_internal_dep)
  test('flips', python, args: [files('flips.py'), flips, h5ckpt_command, '400'], timeout: 600)
endif
