/* Faults that users of other checkpoint libraries have met. */
#include "model.h"

enum { LENIENT = H5CKPT_ALLOW_MISSING | H5CKPT_ALLOW_UNUSED };

TEST(no_integrity_check)
{
    struct model *state = filled("a/w:16 b/w:16"), *model = blank("a/w:16 b/w:16");
    h5ckpt_file *file = save_and_open(state->graph, NULL);
    flip_bit(saved_path, find_bytes(saved_path, state->values[1], 64) + 5);
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(file, model->graph, WITH(.flags = H5CKPT_VERIFY_FIRST), ERR),
          "b/w", "nothing was changed");
    SAME(sources(model), "0 0");
    OK(h5ckpt_restore(file, model->graph, WITH(.include = PATTERNS("a")), ERR));
    SAME(sources(model), "1 0");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(file, model->graph, NULL, ERR), saved_path, "b/w",
          "partly restored");
    OK(h5ckpt_restore(file, model->graph, WITH(.flags = H5CKPT_NO_VERIFY), ERR));
    SAME(sources(model), "1 ?");
    FAILS(H5CKPT_ERR_CHECKSUM,
          h5ckpt_restore_nodes(file, TARGETS({2, node_at(model, "a")}), WITH(.flags = H5CKPT_VERIFY_FIRST),
                               ERR),
          "b/w");
    SAME(sources(model), "1 ?");
}

TEST(one_sided_strictness)
{
    FAILS(H5CKPT_ERR_UNUSED, h5ckpt_restore(checkpoint("l0 l1 l2"), blank("l0 l1")->graph, NULL, ERR),
          "unused l2");
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore(checkpoint("l0 l1"), blank("l0 l1 l2")->graph, NULL, ERR),
          "missing l2");
}

TEST(silent_no_op)
{
    h5ckpt_file *file = checkpoint("net/w");
    FAILS(H5CKPT_ERR_MISSING, h5ckpt_restore(file, blank("w")->graph, WITH(.flags = LENIENT), ERR),
          "0 of 1 tensors matched", "strips net/");
    FAILS(H5CKPT_ERR_DUPLICATE,
          h5ckpt_restore(file, blank("w net/w")->graph, WITH(.flags = LENIENT, RENAMES({"w", "net/w"})), ERR),
          "collide");
}

TEST(shape_policy)
{
    h5ckpt_file *file = checkpoint("body:2,3 head:10,4");
    struct model *model = blank("body:2,3 head:3,4");
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(file, model->graph, WITH(.flags = LENIENT), ERR), "head",
          "f32[3,4]", "f32[10,4]");
    OK(h5ckpt_restore(file, model->graph, WITH(.flags = H5CKPT_SKIP_MISMATCHED), ERR));
    SAME(findings(), "~SHAPE head");
    SAME(sources(model), "1 0");
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(file, blank("body:3,2 head:10,4")->graph, NULL, ERR), "f32[3,2]",
          "f32[2,3]");
}

TEST(reporting_and_partial_write)
{
    struct model *model = blank("a b:3 c");
    FAILS(H5CKPT_ERR_SHAPE, h5ckpt_restore(checkpoint("a b"), model->graph, STRICT, ERR), "2 mismatches");
    SAME(findings(), "SHAPE b, MISSING c");
    SAME(h5ckpt_report_key(last_report, 1), ".ATTRIBUTES/c");
    SAME(sources(model), "0 0 0");
}

TEST(aliasing)
{
    struct model *tied = filled("emb:4096"), *apart = blank("emb:4096 head:4096");
    uint64_t size_of_one = h5ckpt_file_size(save_and_open(tied->graph, NULL));
    OK(H5CKPT_BIND(tied->root, "head", tied->values[0], 4096));
    h5ckpt_file *file = save_and_open(tied->graph, NULL);
    ck_assert_uint_lt(h5ckpt_file_size(file), size_of_one + 4096 * sizeof(float));
    OK(h5ckpt_restore(file, apart->graph, NULL, ERR));
    SAME(sources(apart), "1 1");

    float arena[] = {1000, 1001, 2000, 2001};
    struct model *halves = blank(""), *plain = blank("a b");
    OK(H5CKPT_BIND(halves->root, "a", arena, 2));
    OK(H5CKPT_BIND(halves->root, "b", arena + 2, 2));
    OK(h5ckpt_restore(save_and_open(halves->graph, NULL), plain->graph, NULL, ERR));
    SAME(sources(plain), "1 2");
}
