finetune_example = executable('finetune', 'finetune.c', dependencies: h5ckpt_dep)
hooks_example = executable('hooks', 'hooks.c', dependencies: h5ckpt_dep)
gpt2_arena_example = executable('gpt2_arena', 'gpt2_arena.c', dependencies: h5ckpt_dep)
gpt2_arena_check = files('check_gpt2_arena.py')
