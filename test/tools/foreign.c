/* Files that other tools wrote or edited, and files for them. */
#include "command.h"

TEST(unsupported_types_are_listed_and_left_out)
{
    with_h5py("m.h5", "f['a/odd'] = numpy.zeros(2, 'i4,f8,u1'); f['a/w'] = [1.5]; f['b/w'] = [2]");
    CONTAINS(command(0, "ls m.h5").out, "odd  (");
    check_json(
        0, "m.h5",
        "assert listing['format'] == 'hdf5' and [t['name'] for t in listing['tensors']] == ['w', 'w']\n"
        "[odd] = listing['unsupported']\n"
        "assert odd.pop('problem')\n"
        "assert odd == dict(key='a/.ATTRIBUTES/odd', source_key='a/odd', node=1, name='odd')");
    CONTAINS(command(0, "stats m.h5").out, "-  a/odd\n");
    COMPLAINS(2, "cat m.h5 a/odd", "odd");
    COMPLAINS(2, "diff m.h5 m.h5", "odd");
    COMPLAINS(0, "convert m.h5 out.h5 --lossy", "left out a/.ATTRIBUTES/odd: ");
    CONTAINS(command(1, "diff m.h5 out.h5").out, "a/odd: only in m.h5");
    COMPLAINS(2, "convert m.h5 m.h5 --to h5", "a/odd");
    COMPLAINS(2, "convert - m.h5 --to h5 < m.h5", "a/odd");
    COMPLAINS(0, "convert - new.h5 --lossy < m.h5", "left out");
    COMPLAINS(0, "convert m.h5 out.h5 --node a --lossy --include '*'", "left out");
    ck_assert_str_eq(command(0, "convert m.h5 out.h5 --node b").err, "");
    ck_assert_str_eq(command(0, "convert m.h5 out.h5 --node a --exclude odd").err, "");
}
END_TEST

TEST(edit_is_mentioned_and_leaves_a_gap_in_the_ids)
{
    save(model_graph(), "m.h5");
    save(model_graph(), "before.h5");
    with_h5py("m.h5", "del f['empty']");
    struct output output = command(0, "ls m.h5");
    CONTAINS(output.out, "4 nodes");
    CONTAINS(output.err, "warning: m.h5: the seal is broken");
    CONTAINS(output.err, "; it has the tensors that were saved, and all checksums apply; ");
    CONTAINS(output.err, "has other children\n");
    check_json(0, "m.h5", "assert [node['id'] for node in listing['nodes']] == [0, 1, 3, 4]");
    LACKS(command(0, "graph m.h5").out, "n2");
    CONTAINS(command(0, "stats m.h5").out, "model/fc10/weight");
    PRINTS(1, "diff before.h5 m.h5", "empty/: only in before.h5\n");
    command(1, "verify m.h5");
}
END_TEST

TEST(verify_tells_an_annotation_from_damage)
{
    save(model_graph(), "m.h5");
    with_h5py("m.h5", "f.attrs['remark'] = 'good'");
    struct output output = command(1, "verify m.h5");
    CONTAINS(output.out, "m.h5: annotated, but all that was saved is intact");
    CONTAINS(output.err, "metadata 'remark' of");
}
END_TEST

TEST(convert_writes_tfjs)
{
    save_vector("m.h5", H5CKPT_F32, (float[]){1, 2, 3}, 3);
    command(0, "convert m.h5 web --to tfjs --max-part-bytes 8");
    CONTAINS(list_folder("web"), "group1-shard2of2");
    CONTAINS(command(0, "ls web").out, "web: tfjs, ");
    PRINTS(0, "diff m.h5 web", "");
}
END_TEST

TEST(tensorflow_checkpoint_equals_its_conversion)
{
    const char *prefix = format("'%s'", data_path("tf/optimizer_slots/ckpt"));
    CONTAINS(command(0, format("ls %s", prefix)).out, ": tensorflow, ");
    command(0, format("convert %s out.h5", prefix));
    PRINTS(0, format("diff %s out.h5", prefix), "");
}
END_TEST

TEST(blocks_gives_quantised_tensors_as_they_are_stored)
{
    const char *path = format("'%s'", data_path("gguf/quantised/quantised.gguf"));
    LACKS(command(0, format("ls %s", path)).out, "u8[");
    CONTAINS(command(0, format("ls %s", path)).out, "Q4_K");
    command(0, format("convert --blocks %s raw.h5", path));
    CONTAINS(command(0, "ls raw.h5").out, "u8[");
    PRINTS(0, format("diff --blocks - raw.h5 < %s", path), "");
}
END_TEST
