test('example_finetune', finetune_example, workdir: meson.current_build_dir())
test('example_hooks', hooks_example, workdir: meson.current_build_dir())
test('example_gpt2_arena', python, args: [gpt2_arena_check, gpt2_arena_example])
