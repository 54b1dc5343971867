/* h5ckpt set */
#include "command.h"
#include "compare.h"

#include <math.h>

static void keep_copy(const char *path)
{
    run(format("cp %s before", path), NULL);
}

/* Random bits hold every kind of number, NaNs with payloads among them. */
TEST_EACH(what_cat_prints_is_set_bit_for_bit, H5CKPT_F4E2M1X2)
{
    h5ckpt_dtype dtype = (h5ckpt_dtype)(_i + 1);
    if (dtype == H5CKPT_STRING)
        return;
    enum { ELEMENTS = 2 * 30 * 20 };
    uint64_t seed = 1;
    size_t size = ELEMENTS * h5ckpt_dtype_size(dtype);
    uint8_t *bits = scratch(size);
    random_fill(&seed, bits, size);
    memset(bits, 0xff, 16);
    for (size_t i = 0; dtype == H5CKPT_BOOL && i < size; i++)
        bits[i] &= 1;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "t", dtype, bits, 2, 30, 20);
    save(graph, "a.h5");
    keep_copy("a.h5");
    command(0, "set a.h5 t \"$(" H5CKPT " cat a.h5 t)\"");
    check_same_bytes("a.h5", "before");
    memset(bits, 0, size);
    save(graph, "b.h5");
    command(0, "cat a.h5 t | sed 's/$/\\r/' | " H5CKPT " set b.h5 t -");
    ck_assert(!strcmp(command(0, "cat b.h5 t").out, command(0, "cat a.h5 t").out));
}
END_TEST

TEST(a_tensor_of_several_chunks_is_set)
{
    enum { ELEMENTS = 600000 };
    save_vector("a.h5", H5CKPT_F32, scratch(ELEMENTS * sizeof(float)), ELEMENTS);
    run("seq 0 599999 >values", NULL);
    command(0, "set a.h5 t - <values");
    command(0, "cat a.h5 t | tr ' ' '\\n' | cmp - values");
}
END_TEST

static const struct {
    h5ckpt_dtype dtype;
    int status;
    const char *value, *result; /* what cat prints then, or a part of the complaint */
} spellings[] = {
    {H5CKPT_F32, 0, "'-1 -inf nan -0'", "-1 -inf\nnan -0\n"},
    {H5CKPT_F32, 0, "'[[1e-3, 2], [.5, +4]]'", "0.001 2\n0.5 4\n"},
    {H5CKPT_F32, 0, "-1,2,3,4", "-1 2\n3 4\n"},
    {H5CKPT_F32, 0, "'\xef\xbb\xbf[1, 2]\r\n[3, 4]\r\n'", "1 2\n3 4\n"},
    {H5CKPT_F32, 2, "'\xef\xbc\x91 2 3 4'", "expected a number"},
    {H5CKPT_STRING, 2, "'\xef\xbb\xbfx'", "byte order mark"},
    {H5CKPT_BF16, 0, "0.1,1,1,1", "0.100097656 1\n1 1\n"},
    {H5CKPT_C64, 0, "'(1+2j) 3 -4j nan-infj'", "1+2j 3+0j\n0-4j nan-infj\n"},
    {H5CKPT_BOOL, 0, "'True false 1 0'", "true false\ntrue false\n"},
    {H5CKPT_I8, 0, "'-128 127 010 +1'", "-128 127\n10 1\n"},
    {H5CKPT_I8, 2, "'0 0 -129 0'", "t is i8[2,2]: '-129' at [1,0] does not fit i8"},
    {H5CKPT_U64, 2, "'-1 0 0 0'", "does not fit u64"},
    {H5CKPT_U64, 2, "'18446744073709551616 0 0 0'", "does not fit u64"},
    {H5CKPT_I32, 2, "'1.5 0 0 0'", "'1.5' at [0,0] is no value of type i32"},
    {H5CKPT_BOOL, 2, "'2 0 0 0'", "no value of type bool"},
    {H5CKPT_F32, 2, "'1x 0 0 0'", "no value of type f32"},
    {H5CKPT_F32, 2, "'1e39 0 0 0'", "does not fit f32"},
    {H5CKPT_F64, 2, "'1e-400 0 0 0'", "does not fit f64"},
    {H5CKPT_F16, 2, "'0 70000 0 0'", "'70000' at [0,1] does not fit f16"},
    {H5CKPT_F16, 2, "'1e-9 0 0 0'", "does not fit f16"},
    {H5CKPT_F8E4M3, 2, "'inf 0 0 0'", "does not fit f8e4m3"},
    {H5CKPT_F8E8M0, 2, "'3 1 1 1'", "does not fit f8e8m0"},
    {H5CKPT_F4E2M1X2, 2, "'5,1 1,1 1,1 1,1'", "does not fit f4e2m1x2"},
    {H5CKPT_F32, 2, "'1 2 3'", "expected 4 values, found 3"},
    {H5CKPT_F32, 2, "'1 2 3 4 5'", "expected 4 values, found 5"},
    {H5CKPT_F32, 2, "''", "expected 4 values, found 0"},
    {H5CKPT_F32, 2, "'[[1], [2], [3], [4]]'", "expected rows of 2 values"},
    {H5CKPT_STRING, 0, "'a b\n\n\\x00\\\\\n-'", "a b\n\n\\x00\\\\\n-\n"},
    {H5CKPT_STRING, 0, "a", "a\n\n\n\n"},
    {H5CKPT_STRING, 2, "'a\nb\nc\nd\ne'", "expected 4 lines, found 5"},
    {H5CKPT_STRING, 2, "'C:\\dir'", "lone backslash"},
};

TEST_EACH(values_are_checked_against_type_and_shape, COUNT(spellings))
{
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_AS(h5ckpt_root(graph), "t", spellings[_i].dtype, scratch(64), 2, 2);
    save(graph, "a.h5");
    keep_copy("a.h5");
    struct output output = command(spellings[_i].status, format("set a.h5 t %s", spellings[_i].value));
    if (!spellings[_i].status) {
        PRINTS(0, "cat a.h5 t", spellings[_i].result);
        return;
    }
    CONTAINS(output.err, spellings[_i].result);
    check_same_bytes("a.h5", "before");
}
END_TEST

TEST(strings_may_be_missing_only_where_they_are_empty)
{
    save_vector("a.h5", H5CKPT_STRING, (h5ckpt_bytes[]){{"a", 1}, {"b\n", 2}, {"", 0}}, 3);
    keep_copy("a.h5");
    command(0, "set a.h5 t \"$(" H5CKPT " cat a.h5 t)\"");
    COMPLAINS(2, "set a.h5 t a", "expected 3 lines, found 1");
    check_same_bytes("a.h5", "before");
}
END_TEST

TEST(metadata_is_set_on_any_node)
{
    save(model_graph(), "m.h5");
    command(0, "set m.h5 model.tied/@by -me");
    PRINTS(0, "cat m.h5 model/fc1/@by", "-me");
    run("printf 'two\\nlines\\n' | " H5CKPT " set m.h5 @note -", NULL);
    command(0, "set m.h5 @note \"$(" H5CKPT " cat m.h5 @note)\"");
    COMPLAINS(2, "set m.h5 @note - </dev/null", "it is empty");
    COMPLAINS(2, "set m.h5 nowhere/@note x", "nowhere");
    COMPLAINS(2, "set m.h5 stop 1", "stop");
    PRINTS(0, "cat m.h5 @note", "two\nlines\n");
}
END_TEST

TEST(tied_names_are_set_together_through_a_link)
{
    float values[2] = {1, 2};
    h5ckpt_graph *graph = model_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "embedding", values, 2);
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "he.ad"), "w", values, 2);
    save(graph, "m.h5");
    run("chmod 640 m.h5 && ln -s m.h5 link", NULL);
    command(0, "set link he..ad/w '3 4'");
    values[0] = 3;
    values[1] = 4;
    save(graph, "wanted.h5");
    check_same_bytes("m.h5", "wanted.h5");
    ck_assert_str_eq(run("stat -c %a m.h5; readlink link", NULL), "640\nm.h5\n");
}
END_TEST

TEST(damage_is_refused_unless_it_is_replaced)
{
    save(model_graph(), "m.h5");
    damage_weight("m.h5");
    keep_copy("m.h5");
    COMPLAINS(1, "set m.h5 step 1", "model/fc1/weight");
    check_same_bytes("m.h5", "before");
    command(0, "set m.h5 model/fc1/weight '1 2 3 4 5 6'");
    command(0, "verify m.h5");
}
END_TEST

TEST(other_formats_are_set_only_without_loss)
{
    save(model_graph(), "m.h5");
    command(0, "convert m.h5 m.safetensors && mv m.safetensors m.bin");
    command(0, "set m.bin step 43");
    CONTAINS(command(0, "ls m.bin").out, "m.bin: safetensors");
    PRINTS(0, "cat m.bin step", "43\n");
    PRINTS(0, "cat m.bin @note", "first try");
    command(0, "convert m.bin plain.h5 --to hdf5 --include step");
    COMPLAINS(2, "set plain.h5 step 1", "HDF5 cannot be written back");
    COMPLAINS(2, "set - step 1 <m.h5", "in place");
}
END_TEST

static const uint32_t layouts[] = {0, H5CKPT_SAVE_COMPRESS, H5CKPT_SAVE_INCREMENTAL,
                                   H5CKPT_SAVE_INCREMENTAL | H5CKPT_SAVE_COMPRESS};

TEST_EACH(a_step_stays_that_step_and_others_are_untouched, 2 * COUNT(layouts))
{
    static float frozen[100000];
    float rate = NAN;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "frozen", frozen, COUNT(frozen));
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(graph), "opt"), "lr", &rate);
    h5ckpt_manager *manager;
    h5ckpt_manager_options options = {
        sizeof options, H5CKPT_MANAGER_HIGHER_IS_BETTER,
        .save = SAVE_OPTIONS(.flags = layouts[_i / 2], .max_part_bytes = _i % 2 ? 150000 : 0)};
    OK(h5ckpt_manager_open("run", &options, &manager, ERR));
    for (int64_t step = 1; step <= 3; step++)
        OK(h5ckpt_manager_save(manager, graph, step, &(double){(double)step}, ERR));
    const char *others = run("cksum run/ckpt-[12].*", NULL);
    CONTAINS(command(0, "ls run | tail -n 1").out, "(has NaN)");
    command(0, "ls --json run/ckpt-3.h5 >old.json");
    command(0, "set run opt/lr 0.25");
    check_json(
        0, "run/ckpt-3.h5",
        "old = json.load(open('old.json'))\n"
        "assert all(old[k] == listing[k] for k in ('step', 'metric', 'nodes'))\n"
        "assert ('parts' in old) == ('parts' in listing)\n"
        "assert len(old.get('parts', [])) <= len(listing.get('parts', [])) <= len(old.get('parts', [])) + 1\n"
        "assert ['ratio' in t for t in old['tensors']] == ['ratio' in t for t in listing['tensors']]");
    check_json(0, "run", "assert [s['has_nan'] for s in listing['steps']] == [True, True, False]");
    ck_assert_str_eq(run("cksum run/ckpt-[12].*", NULL), others);
    PRINTS(0, "cat run opt/lr --step best", "0.25\n");
    int64_t step;
    OK(h5ckpt_manager_restore_latest(manager, graph, NULL, &step, ERR));
    ck_assert(step == 3 && rate == 0.25F);
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

TEST_EACH(shards_are_kept, 2)
{
    int32_t cells[2][2] = {{1, 2}, {3, 4}}, step = 0;
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "step", &step);
    for (uint64_t column = 0; column < 2; column++)
        OK(h5ckpt_bind_tensor(h5ckpt_root(graph), "t",
                              TENSOR(.dtype = H5CKPT_I32, .rank = 2, .shape = SHAPE(2, 2),
                                     .offset = SHAPE(0, column), .extent = SHAPE(2, 1),
                                     .strides = STRIDES(2, 1), .data = &cells[0][column])));
    save(graph, "a.h5");
    command(0, _i ? "set a.h5 t '5 6 7 8'" : "set a.h5 step 1");
    command(0, "verify a.h5");
    PRINTS(0, "cat a.h5 t", _i ? "5 6\n7 8\n" : "1 2\n3 4\n");
    OK(h5ckpt_restore(open_file("a.h5"), graph, RESTORE_OPTIONS(.flags = H5CKPT_SAME_KIND), ERR));
}
END_TEST
