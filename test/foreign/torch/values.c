/* What a pickle holds, as tensors and problems. */
#include "craft.h"

#include <unistd.h>

TEST_EACH(pythons_values_become_tensors_in_any_protocol, 4)
{
    craft(
        format("shared = [1, 2]\n"
               "save({'low': -2**63, 'high': 2**63 - 1, 'negative': -70000, 'mixed': [1, 2.5], 'flags': "
               "(True, False),\n"
               "  'inexact': [2**53 + 1, 0.5], 'words': ['', 'Größe'], 'raw': bytes([0xc3, 0xa9, 65]), "
               "'no_bytes': b'',\n"
               "  -3: {None: 1, True: 2, (1, 2): 3}, 'a': shared, 'b': shared, 'none': None, 'nothing': [],\n"
               "  'args': argparse.Namespace(lr=0.5), 'counts': collections.Counter('aa'),\n"
               "  'default': collections.defaultdict(list, x=[4]), 'old': Call('collections.OrderedDict', "
               "[['k', 5]]),\n"
               "  'fortran': np.asfortranarray(np.arange(6, dtype='>i4').reshape(2, 3)), 'scalar': "
               "np.float32(1.5),\n"
               "  'names': np.array(['é', 'ab'])}, protocol=%d)",
               2 + _i));
    static const char *const expected[][2] = {{"low", "-9223372036854775808"},
                                              {"high", "9223372036854775807"},
                                              {"negative", "-70000"},
                                              {"mixed", "1 2.5"},
                                              {"flags", "1 0"},
                                              {"inexact/0", "9007199254740993"},
                                              {"inexact/1", "0.5"},
                                              {"words", " Größe"},
                                              {"raw", "éA"},
                                              {"no_bytes", ""},
                                              {"-3/None", "1"},
                                              {"-3/True", "2"},
                                              {"-3/<key 2>", "3"},
                                              {"a", "1 2"},
                                              {"b", "1 2"},
                                              {"args/lr", "0.5"},
                                              {"counts/a", "2"},
                                              {"default/x", "4"},
                                              {"old/k", "5"},
                                              {"fortran", "0 1 2 3 4 5"},
                                              {"scalar", "1.5"},
                                              {"names", "é ab"}};
    h5ckpt_file *file = open_file("m.pt");
    size_t n_listed = 0;
    for (size_t id = 0; id < h5ckpt_file_node_count(file); id++)
        n_listed += h5ckpt_entry_count(h5ckpt_file_node(file, (h5ckpt_id)id));
    ck_assert_uint_eq(n_listed, COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++)
        ck_assert_str_eq(values_of(file, expected[i][0]), expected[i][1]);
}
END_TEST

TEST_EACH(sets_and_long_ints_are_read_in_any_protocol, 4)
{
    craft(format("save({'empty': set(), 'frozen': frozenset(), 'ids': {7, 1}, 'names': frozenset(['a']),\n"
                 "  'pairs': {(1, 2)}, 'seed': 2**63, 'seeds': [3, 2**64 - 1, 4], 'signs': [2**63, -1],\n"
                 "  'reals': [0.5, 2**63], 'wide': 2**64, 'low': -2**63 - 1, 'lower': -2**64,\n"
                 "  2**63: {2**128 - 1: 2**4000}}, protocol=%d)",
                 2 + _i));
    static const char *const expected[][2] = {{"ids", "1 7"},
                                              {"names", "a"},
                                              {"pairs/0", "1 2"},
                                              {"seed", "9223372036854775808"},
                                              {"seeds", "3 18446744073709551615 4"},
                                              {"signs/1", "-1"},
                                              {"reals/1", "9223372036854775808"},
                                              {"wide", "0x10000000000000000"},
                                              {"low", "-0x8000000000000001"},
                                              {"lower", "-0x10000000000000000"}};
    h5ckpt_file *file = open_file("m.pt");
    OK(h5ckpt_verify(file, NULL, ERR));
    CONTAINS(list_tensors(file), "seed=u64[]");
    for (size_t i = 0; i < COUNT(expected); i++)
        ck_assert_str_eq(values_of(file, expected[i][0]), expected[i][1]);
    ck_assert_str_eq(values_of(file, "9223372036854775808/<key 0>"), format("0x1%01000d", 0));
}
END_TEST

TEST(python_2s_ints_and_old_style_instances_are_read)
{
    craft("save(b'\\x80\\x02}(U\\1nI-5000000000\\n'\n"
          "  b'U\\1a(coptparse\\nValues\\no}U\\2lrK\\3sb'\n"
          "  b'U\\1b(cmy\\nMeter\\nK\\1K\\2o}bu.')");
    h5ckpt_file *file = open_file("m.pt");
    ck_assert_str_eq(values_of(file, "n"), "-5000000000");
    ck_assert_str_eq(values_of(file, "a/lr"), "3");
    check_problem(file, "b", H5CKPT_ERR_UNSUPPORTED, "my.Meter");
}
END_TEST

static const struct {
    const char *value;
    h5ckpt_status status;
    const char *text;
} problems[] = {
    {"Call('os.system', 'touch ran')", H5CKPT_ERR_UNSUPPORTED, "system"},
    {"instance('my.Config', depth=3)", H5CKPT_ERR_UNSUPPORTED, "my.Config"},
    {"named('torch', 'float32')", H5CKPT_ERR_UNSUPPORTED, "torch.float32"},
    {"np.array([{}])", H5CKPT_ERR_UNSUPPORTED, "NumPy's type"},
    {"np.zeros(1, 'i1,i1')", H5CKPT_ERR_UNSUPPORTED, "record"},
    {"state", H5CKPT_ERR_UNSUPPORTED, "holds itself"},
    {"Call('torch._utils._rebuild_qtensor', s)", H5CKPT_ERR_UNSUPPORTED, "qtensor"},
    {"view(s, 1, (4,), (1,))", H5CKPT_ERR_FORMAT, "reaches past the 16 bytes"},
    {"view(s, 0, (2, 2), (2**62, 1))", H5CKPT_ERR_FORMAT, "reaches past"},
    {"view(s, 2**62, (1,), (1,))", H5CKPT_ERR_FORMAT, "offset"},
    {"view(s, 3, (2,), (-1,))", H5CKPT_ERR_FORMAT, "negative"},
    {"view(s, 0, (2**40, 2**40), (0, 0))", H5CKPT_ERR_FORMAT, "reaches past"},
    {"view(s, 0, (2**40,), (0,))", H5CKPT_ERR_LIMIT, "max_bytes"},
    {"view(Storage([1], 'i4'), 0, (1,), (1,), dict(neg=True))", H5CKPT_ERR_UNSUPPORTED, "negated"},
};

TEST_EACH(what_cannot_be_read_is_listed_and_spoils_nothing_else, COUNT(problems))
{
    craft(format("s = Storage(range(4))\nstate = dict(before=view(s, 0, (2,), (1,)))\n"
                 "state.update(odd=%s, after=3)\nsave(state)",
                 problems[_i].value));
    h5ckpt_file *file = open_file("m.pt");
    check_problem(file, "odd", problems[_i].status, problems[_i].text);
    ck_assert_str_eq(values_of(file, "before"), "0 1");
    ck_assert_str_eq(values_of(file, "after"), "3");
    ck_assert_int_ne(access("ran", F_OK), 0);
}
END_TEST

TEST(a_key_whose_place_is_taken_goes_by_its_position)
{
    craft("save({'a.b': tensor([1]), 'a': {'b': tensor([2]), 'c': 3}, 0.5: {0: 4, '0': 5}, 'x': {'<key 1>': "
          "6, 0.5: 7}})");
    h5ckpt_file *file = open_file("m.pt");
    static const char *const keys[] = {"a/b", "a/<key 0>", "a/c", "<key 2>/0", "<key 2>/<key 1>"};
    for (size_t i = 0; i < COUNT(keys); i++)
        ck_assert_str_eq(values_of(file, keys[i]), format("%zu", i + 1));
    check_problem(file, "x/<key 1>", H5CKPT_ERR_DUPLICATE, "two values");
}
END_TEST

TEST(a_whole_module_gives_the_names_of_its_state_dict)
{
    craft(
        "def module(children={}, **tensors):\n"
        "    wrapped = {k: Call('torch._utils._rebuild_parameter', v, True, {}) for k, v in "
        "tensors.items()}\n"
        "    return instance('my.Net', training=True, _parameters=wrapped, _buffers={}, _modules=children)\n"
        "save(dict(net=module({'fc': module(weight=tensor([1, 2]))}, scale=tensor(3))))");
    h5ckpt_file *file = open_file("m.pt");
    ck_assert_str_eq(values_of(file, "net/fc/weight"), "1 2");
    ck_assert_str_eq(values_of(file, "net/scale"), "3");
    check_problem(file, "net/<module>", H5CKPT_ERR_UNSUPPORTED, "my.Net");
    ck_assert_ptr_null(h5ckpt_find_entry(h5ckpt_file_node(file, 0), "net/fc"));
}
END_TEST

TEST(a_tensor_in_an_attribute_is_a_loss_but_a_flag_is_none)
{
    craft(
        "def parameter(**state):\n"
        "    return Call('torch._utils._rebuild_parameter_with_state', tensor([1]), True, {}, state)\n"
        "d = collections.OrderedDict(w=tensor([2]))\n"
        "d.extra, d._metadata = tensor([3]), {}\n"
        "t = Call('torch._tensor._rebuild_from_type_v2', tensor([4]).reduced[0], named('torch', 'Tensor'),\n"
        "         tensor([4]).reduced[1], dict(mask=tensor([5])))\n"
        "save(dict(p=parameter(scale=tensor([6])), flagged=parameter(is_ready=True), d=d, t=t))");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_convert(open_file("m.pt"), "m.h5", NULL, ERR), "3 losses",
          "'scale' of p", "'extra' of d", "'mask' of t");
    OK(h5ckpt_convert(open_file("m.pt"), "m.h5",
                      CONVERT_OPTIONS(.save = SAVE_OPTIONS(.exclude = PATTERNS("p", "d", "t"))), ERR));
    ck_assert_str_eq(values_of(open_file("m.h5"), "flagged"), "1");
}
END_TEST

static const char *const hiding[] = {
    "x = parameter(dict(q=[1, dict(scale=tensor([6]))]))",
    "x = parameter(dict(q=instance('my.State', scale=tensor([6]))))",
    "x = parameter((None, dict(slot=tensor([6]))))",
    "x = parameter(dict(q=np.ones(2)))",
    "x = collections.OrderedDict()\nx.extra = tensor([6])",
    "x = collections.OrderedDict(a=None)\nx._metadata = dict(a=(tensor([6]),))",
    "x = {tensor([6]): None}",
};

TEST_EACH(a_tensor_that_no_key_leads_to_is_a_loss_of_its_holder, COUNT(hiding))
{
    craft(
        format("def parameter(state):\n"
               "    return Call('torch._utils._rebuild_parameter_with_state', tensor([1]), True, {}, state)\n"
               "loop = [1]\nloop.append(loop)\n%s\nsave(dict(a=dict(x=x), w=parameter(dict(loop=loop))))",
               hiding[_i]));
    FAILS(H5CKPT_ERR_UNSUPPORTED,
          h5ckpt_convert(open_file("m.pt"), "m.h5", CONVERT_OPTIONS(.node = "a"), ERR), "1 loss",
          "of a.x was not read");
    OK(h5ckpt_convert(open_file("m.pt"), "m.h5",
                      CONVERT_OPTIONS(.save = SAVE_OPTIONS(.exclude = PATTERNS("a.x"))), ERR));
}
END_TEST

TEST(a_placeholder_shadows_no_name)
{
    craft("save(instance('my.Net', _parameters=dict(value=tensor([1])), _modules={}))");
    ck_assert_str_eq(values_of(open_file("m.pt"), "value"), "1");
    OK(h5ckpt_convert(open_file("m.pt"), "m.h5",
                      CONVERT_OPTIONS(.save = SAVE_OPTIONS(.exclude = PATTERNS("<module>"))), ERR));
    ck_assert_str_eq(values_of(open_file("m.h5"), "value"), "1");
    craft("save(b'\\x80\\x02cmy\\nDict\\n)RU\\5valueK\\2s.')");
    ck_assert_str_eq(values_of(open_file("m.pt"), "value"), "2");
    check_problem(open_file("m.pt"), "<object>", H5CKPT_ERR_UNSUPPORTED, "my.Dict");
}
END_TEST

TEST(torchscript_gives_its_tensors_and_constants_but_no_flags)
{
    craft("sizes = Call('torch.jit._pickle.build_intlist', [1, 2])\n"
          "w = tensor([1])\n"
          "rnn = instance('__torch__.torch.nn.modules.rnn.LSTM', w=w, training=True, _flat_weights=[w], "
          "pad=sizes)\n"
          "save_script(instance('__torch__.Net', training=False, sizes=sizes, rnn=rnn), (tensor([2, 3]),))");
    h5ckpt_file *file = open_file("m.pt");
    ck_assert_str_eq(list_tensors(file), "sizes=i64[2] rnn.w=f32[1] CONSTANTS.c0=f32[2] ");
    ck_assert_str_eq(values_of(file, "rnn/w"), "1");
    ck_assert_str_eq(values_of(file, "CONSTANTS/c0"), "2 3");
    OK(h5ckpt_verify(file, NULL, ERR));
}
END_TEST

static const struct {
    const char *name;
    h5ckpt_dtype dtype;
} small_floats[] = {{"float8_e4m3fnuz", H5CKPT_F8E4M3FNUZ},
                    {"float8_e5m2fnuz", H5CKPT_F8E5M2FNUZ},
                    {"float8_e8m0fnu", H5CKPT_F8E8M0},
                    {"float4_e2m1fn_x2", H5CKPT_F4E2M1X2}};

/* Flipping the top bit would make a NaN of an FNUZ zero, and negate only one value of a pair. */
TEST_EACH(small_floats_are_read_unless_negated, COUNT(small_floats))
{
    craft(format("s = Storage([0, 1, 2, 3], 'u1')\n"
                 "arguments = ('torch._utils._rebuild_tensor_v3', s, 0, (2, 2), (1, 2), False, {}, "
                 "named('torch', '%s'))\n"
                 "save(dict(w=Call(*arguments), odd=Call(*arguments, dict(neg=True))))",
                 small_floats[_i].name));
    h5ckpt_file *file = open_file("m.pt");
    uint8_t found[4];
    OK(h5ckpt_read(file, "w", small_floats[_i].dtype, found, 2, SHAPE(2, 2), ERR));
    ck_assert_mem_eq(found, ((uint8_t[]){0, 2, 1, 3}), sizeof found);
    check_problem(file, "odd", H5CKPT_ERR_UNSUPPORTED, "negated");
}
END_TEST

TEST(a_tensor_is_found_inside_what_wraps_it)
{
    craft("function, arguments, _ = tensor([1, 2]).reduced\n"
          "save(dict(old=Call('torch.nn.parameter.Parameter', tensor([3]), True),\n"
          "  sub=Call('torch._tensor._rebuild_from_type_v2', function, named('my', 'Sub'), arguments, "
          "{'tag': 1})))");
    ck_assert_str_eq(values_of(open_file("m.pt"), "old"), "3");
    ck_assert_str_eq(values_of(open_file("m.pt"), "sub"), "1 2");
}
END_TEST
