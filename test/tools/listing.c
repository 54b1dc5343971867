/* ls and graph. */
#include "command.h"

static const char hostile[] = "a\033[2J\n\"\\N&lt;\xc2\x9b\xe2\x80\xa8./", not_utf8[] = "b\xff\\";

static void save_hostile(const char *path, float value)
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_child(h5ckpt_root(graph), hostile);
    H5CKPT_BIND_SCALAR(node, hostile, &value);
    H5CKPT_BIND_SCALAR(h5ckpt_child(h5ckpt_root(graph), not_utf8), "", &value);
    h5ckpt_set_metadata(node, hostile, format("%s%g", hostile, value));
    save(graph, path);
}

TEST(ls_shows_the_tree)
{
    save(model_graph(), "m.h5");
    const char *out = command(0, "ls m.h5").out;
    CONTAINS(out, "m.h5: h5ckpt, 5 nodes, 4 tensors, ");
    ck_assert_str_eq(strchr(out, '\n') + 1, "NODE  TYPE            SIZE  NAME\n"
                                            "   0                        /\n"
                                            "                              @note = first try\n"
                                            "      i64[]            8 B    step\n"
                                            "   1                          model/\n"
                                            "   3                            fc1/\n"
                                            "      f32[2,3]        24 B        weight\n"
                                            "      f32[2]           8 B        bias\n"
                                            "   1                              owner -> model/\n"
                                            "   4                            fc10/\n"
                                            "      f32[1]           4 B        weight\n"
                                            "   3                            tied -> model/fc1/\n"
                                            "   2                          empty/\n");
}
END_TEST

/* A pattern, and the names that are then listed. */
static const char *const selections[][2] = {
    {"model/fc1", "/ model/ fc1/ weight bias owner -> model/"},
    {"**/weight", "/ model/ fc1/ weight fc10/ weight"},
    {"model/fc1/.ATTRIBUTES/bias", "/ model/ fc1/ bias"},
    {"model/tied/bias", "/ model/ fc1/ bias"},
    {"*/t*", "/ model/ tied -> model/fc1/"},
    {"empty", "/ empty/"},
};

TEST_EACH(ls_takes_a_pattern, COUNT(selections))
{
    save(model_graph(), "m.h5");
    const char *out = command(0, format("ls m.h5 '%s'", selections[_i][0])).out;
    write_file("out", out, strlen(out));
    ck_assert_str_eq(run("sed -E '1,2d; s/^ *[0-9]+ +//; s/.* B +//' out | xargs", NULL),
                     format("%s\n", selections[_i][1]));
}
END_TEST

TEST(pattern_must_match)
{
    save(model_graph(), "m.h5");
    COMPLAINS(2, "ls m.h5 model/fc", "nothing matches 'model/fc'");
}
END_TEST

TEST(json_describes_nodes_and_tensors)
{
    save(model_graph(), "m.h5");
    check_json(0, "m.h5",
               "assert listing['format'] == 'h5ckpt' and listing['unsupported'] == []\n"
               "assert listing['nodes'][0] == dict(id=0, path='', children=dict(model=1, empty=2),\n"
               "                                   metadata=dict(note='first try'))\n"
               "assert listing['nodes'][3] == dict(id=3, path='model/fc1', children=dict(owner=1))\n"
               "key = 'model/fc1/.ATTRIBUTES/weight'\n"
               "assert listing['tensors'][1] == dict(key=key, source_key=key, node=3, name='weight',\n"
               "                                     dtype='f32', shape=[2, 3])");
    check_json(0, "m.h5 '**/bias'",
               "assert [node['id'] for node in listing['nodes']] == [0, 1, 3]\n"
               "assert [tensor['name'] for tensor in listing['tensors']] == ['bias']");
}
END_TEST

TEST(shards_are_listed)
{
    int32_t values[] = {1, 2, 3};
    h5ckpt_graph *graph = new_graph();
    for (uint64_t i = 0; i < 2; i++)
        h5ckpt_bind_tensor(h5ckpt_root(graph), "t",
                           TENSOR(.dtype = H5CKPT_I32, .rank = 1, .shape = SHAPE(3), .offset = SHAPE(i),
                                  .extent = SHAPE(i + 1), .data = values + i));
    save(graph, "m.h5");
    CONTAINS(command(0, "ls m.h5").out, "t  (2 shards)");
    check_json(0, "m.h5",
               "assert listing['tensors'][0]['shards'] == [dict(offset=[0], extent=[1]), dict(offset=[1], "
               "extent=[2])]");
    PRINTS(0, "cat m.h5 t", "1 2 3\n");
}
END_TEST

TEST(names_cannot_steer_a_terminal)
{
    static const char *const commands[] = {"ls a.h5", "stats a.h5", "diff a.h5 b.h5", "graph a.h5"};
    save_hostile("a.h5", 1);
    save_hostile("b.h5", 2);
    for (size_t i = 0; i < COUNT(commands); i++) {
        const char *out = command(i == 2, commands[i]).out;
        CONTAINS(out, "x1b[2J");
        for (const char *at = out; *at; at++)
            ck_assert(*at == '\n' || (*at >= ' ' && *at <= '~'));
    }
    COMPLAINS(2, "'\033[2J'", "'\\x1b[2J'");
}
END_TEST

TEST(names_stay_text_in_json)
{
    save_hostile("a.h5", 1);
    check_json(0, "a.h5",
               "name = 'a\\033[2J\\n\"\\\\N&lt;\\x9b\\u2028./'\n"
               "assert listing['nodes'][0]['children'] == {name: 1, 'b\\\\xff\\\\': 2}\n"
               "assert listing['nodes'][1]['metadata'] == {name: name + '1'}\n"
               "assert listing['tensors'][1]['key'] == 'b\\\\xff\\\\/.ATTRIBUTES/.E'");
    PRINTS(0, "cat a.h5 'b\\xff\\/.ATTRIBUTES/.E'", "1\n");
}
END_TEST

/* The texts that Graphviz draws, a line each. */
static const char *drawn_texts(const char *path)
{
    command(0, format("graph %s >graph.dot", path));
    return run("dot -Tsvg graph.dot | " TEST_PYTHON " -c 'import sys, xml.etree.ElementTree as tree\n"
               "for text in tree.parse(sys.stdin).iterfind(\".//{*}text\"): print(text.text)'",
               NULL);
}

TEST(names_stay_text_in_dot)
{
    save_hostile("a.h5", 1);
    const char *texts = drawn_texts("a.h5");
    CONTAINS(texts, "\na\\x1b[2J\\x0a\"\\N&lt;\\xc2\\x9b\\xe2\\x80\\xa8./\n");
    CONTAINS(texts, "\nb\\xff\\\n");
}
END_TEST

TEST(graph_has_every_edge)
{
    save(model_graph(), "m.h5");
    const char *out = command(0, "graph m.h5").out;
    CONTAINS(out, "n1 -> n3 [label=\"fc1\"]");
    CONTAINS(out, "n1 -> n3 [label=\"tied\"]");
    CONTAINS(out, "n3 -> n1 [label=\"owner\"]");
    CONTAINS(drawn_texts("m.h5"), "node 3\nweight: f32[2,3]\nbias: f32[2]\n");
}
END_TEST

TEST(graph_keeps_within_the_limits_of_dot)
{
    static float value;
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_child(h5ckpt_root(graph), memset(scratch(16000), '\t', 16000));
    for (int i = 0; i < 60; i++)
        H5CKPT_BIND_SCALAR(node, format("%d%s", i, (char *)memset(scratch(200), '\t', 200)), &value);
    save(graph, "m.h5");
    CONTAINS(drawn_texts("m.h5"), "\\x09...: f32[]\nand 10 more\n");
}
END_TEST

TEST(deepest_graph_is_walked)
{
    float value = 1;
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *node = h5ckpt_root(graph);
    for (int depth = 0; depth < H5CKPT_MAX_DEPTH; depth++)
        node = h5ckpt_child(node, "d");
    H5CKPT_BIND_SCALAR(node, "last", &value);
    save(graph, "a.h5");
    value = 3;
    save(graph, "b.h5");
    CONTAINS(command(0, "ls a.h5").out, format("4 B  %*slast\n", 2 * (H5CKPT_MAX_DEPTH + 1), ""));
    const char *out = command(1, "diff a.h5 b.h5").out;
    ck_assert_str_eq(
        out + 2 * H5CKPT_MAX_DEPTH,
        "last: 1 of 1 differs, largest difference 2 at []: 1 vs 3\n1 of 1 tensor in common differs\n");
}
END_TEST

TEST(ls_shows_what_compression_has_saved)
{
    static float zeros[100000];
    save_vector("a.h5", H5CKPT_F32, zeros, COUNT(zeros));
    LACKS(command(0, "ls a.h5").out, "stored");
    command(0, "convert a.h5 b.h5 --compress");
    PRINTS(0, "diff a.h5 b.h5", "");
    CONTAINS(command(0, "ls b.h5").out, " B stored, ratio 0.00");
    check_json(0, "b.h5", "t = listing['tensors'][0]\nassert t['ratio'] == t['stored_size'] / 400000 < 0.01");
}
END_TEST

static const char *squeezed_listing(const char *arguments)
{
    command(0, format("ls %s >table", arguments));
    return run("sed 1,2d table | tr -s ' '", NULL);
}

TEST(a_listing_is_folded_flattened_or_begun_at_an_id)
{
    save(model_graph(), "m.h5");
    CONTAINS(command(0, "ls m.h5").out, ", 10 parameters\n");
    CONTAINS(squeezed_listing("m.h5 --depth 1"), " 1 36 B model/ (3 tensors, 9 parameters)\n 2 0 B empty/");
    ck_assert_str_eq(squeezed_listing("m.h5 --flat"),
                     " 0 i64[] 8 B step\n 3 f32[2,3] 24 B model/fc1/weight\n 3 f32[2] 8 B model/fc1/bias\n"
                     " 1 model/fc1/owner -> model/\n 4 f32[1] 4 B model/fc10/weight\n"
                     " 3 model/tied -> model/fc1/\n");
    ck_assert_str_eq(squeezed_listing("m.h5 --id 4"), " 4 model/fc10/\n f32[1] 4 B weight\n");
    check_json(0, "m.h5 --id 4",
               "assert [t['key'] for t in listing['tensors']] == ['model/fc10/.ATTRIBUTES/weight']");
    COMPLAINS(2, "ls m.h5 --id 5", "the ids run from 0 to 4");
    COMPLAINS(2, "ls m.h5 --depth deep", "--depth");
}
END_TEST

TEST(tied_parameters_count_once)
{
    float values[6] = {0};
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "embedding", values, 2, 3);
    H5CKPT_BIND(h5ckpt_root(graph), "head", values, 2, 3);
    save(graph, "m.h5");
    CONTAINS(command(0, "ls m.h5").out, ", 6 parameters\n");
}
END_TEST
