/* h5ckpt convert --salvage and --no-verify */
#include "command.h"
#include "compare.h"

static uint8_t letters[3][40000];

/* a, b and c are filled with their letters, and `tied` is b. */
static void save_letters(uint32_t flags, uint64_t max_part_bytes)
{
    h5ckpt_graph *graph = model_graph();
    for (int i = 0; i < 3; i++) {
        memset(letters[i], 'a' + i, sizeof letters[i]);
        H5CKPT_BIND(h5ckpt_root(graph), format("%c", 'a' + i), letters[i], sizeof letters[i]);
    }
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "a name of more than 24 bytes"), "tied", letters[1],
                sizeof letters[1]);
    H5CKPT_BIND(h5ckpt_root(graph), "words", ((h5ckpt_bytes[]){{"x", 1}, {"yz", 2}}), 2);
    save(graph, "whole.h5");
    OK(h5ckpt_save(graph, "m.h5", SAVE_OPTIONS(.flags = flags, .max_part_bytes = max_part_bytes), ERR));
}

/* `b` has the file's bytes, and `data_end` and `metadata` are addresses. */
static void ruin(const char *statements)
{
    const char *script = format("b = bytearray(open('m.h5', 'rb').read())\n"
                                "data_end, metadata = int.from_bytes(b[64:72], 'little'), b.index(b'OHDR')\n"
                                "%s\nopen('m.h5', 'wb').write(b)\n",
                                statements);
    write_file("ruin.py", script, strlen(script));
    run(TEST_PYTHON " ruin.py", NULL);
}

static const char *const harmless[] = {
    "del b[-1:]",
    "del b[metadata:]",
    "b[metadata:] = bytes(len(b) - metadata)",
    "b[512:1024] = bytes(512)",
    "b[b.rindex(b'OHDR') + 9] ^= 1",
    "b[:1024] = bytes(1024)",
    "b[70] ^= 1; del b[metadata:]",
    "b[:1024] = bytes(1024); b += bytes(3 << 20 | 1)",
};

TEST_EACH(the_index_alone_gives_every_tensor, 4 * COUNT(harmless))
{
    save_letters(_i & 1 ? H5CKPT_SAVE_COMPRESS : 0, _i & 2 ? 30000 : 0);
    ruin(harmless[_i / 4]);
    command(0, _i & 2 ? "convert --salvage m.h5 out.h5" : "convert --salvage - out.h5 <m.h5");
    check_same_bytes("out.h5", "whole.h5");
    command(0, "convert --salvage m.h5 m.h5");
    check_same_bytes("m.h5", "whole.h5");
}
END_TEST

static const char *const hopeless[] = {"del b[data_end + 10:]", "b[data_end + 4] ^= 1; del b[-1:]",
                                       "b[data_end + 4] ^= 1"};

TEST_EACH(nothing_is_written_without_an_index, COUNT(hopeless))
{
    save_letters(0, 0);
    ruin(hopeless[_i]);
    COMPLAINS(1, "convert --salvage m.h5 out.h5", "index");
    LACKS(list_folder("."), "out.h5");
}
END_TEST

static const char *const part_losses[] = {"rm $part", "truncate -s 2000 $part", ": >$part",
                                          "sed -i s/bbbb/bbbB/ $part"};

TEST_EACH(lost_tensors_are_named_and_the_input_stays, COUNT(part_losses))
{
    save_letters(0, sizeof letters[0]);
    run(format("part=$(grep -l bbbbbbbb m.h5.*.part) && chmod u+w $part && %s", part_losses[_i]), NULL);
    const char *said = command(1, "convert --salvage m.h5 out.h5").err;
    CONTAINS(said, "left out .ATTRIBUTES/b: ");
    CONTAINS(said, "/tied: ");
    command(0, "verify out.h5");
    CONTAINS(command(1, "diff whole.h5 out.h5").out, " in common differ; 2 only in whole.h5\n");
    CONTAINS(command(1, "diff whole.h5 out.h5").out, "\n0 of ");
    const char *before = run("cksum m.h5*", NULL);
    COMPLAINS(2, "convert --salvage m.h5 m.h5", "would replace its input without b");
    ck_assert_str_eq(run("cksum m.h5*", NULL), before);
    command(0, "convert --salvage m.h5 out.h5 --include a");
}
END_TEST

TEST(a_damaged_chunk_costs_one_tensor)
{
    save_letters(H5CKPT_SAVE_COMPRESS, 0);
    ruin("b[data_end - 70] ^= 1");
    COMPLAINS(1, "convert --salvage m.h5 out.h5", "left out .ATTRIBUTES/c: ");
    PRINTS(0, "diff whole.h5 out.h5 b", "");
}
END_TEST

TEST(annotations_are_kept_while_the_tree_is_sound)
{
    save_letters(0, 0);
    run(TEST_PYTHON
        " -c \"import h5py; f = h5py.File('m.h5', 'r+'); f.attrs['by'] = 'me'; f['.ATTRIBUTES/a'][0] = 0\"",
        NULL);
    COMPLAINS(1, "convert --salvage m.h5 out.h5", "left out .ATTRIBUTES/a: ");
    PRINTS(0, "cat out.h5 @by", "me");
}
END_TEST

TEST(another_format_is_salvaged_by_its_own_checksums)
{
    run(TEST_PYTHON
        " -c \"import numpy; numpy.savez('m.npz', a=numpy.full(99, 97, 'u1'), b=numpy.full(99, 98, 'u1'))\"",
        NULL);
    flip_bit("m.npz", find_bytes("m.npz", "bbbb", 4));
    COMPLAINS(1, "convert --salvage m.npz out.h5", "left out .ATTRIBUTES/b: ");
    ck_assert_str_eq(list_tensors(open_file("out.h5")), ".ATTRIBUTES/a=u8[99] ");
}
END_TEST

TEST_EACH(no_verify_names_what_had_failed, 2)
{
    save_letters(0, 0);
    flip_bit("m.h5", find_bytes("m.h5", "cccc", 4));
    if (_i)
        ruin("del b[-1:]");
    const char *said =
        command(_i, _i ? "convert --no-verify --salvage m.h5 out.h5" : "convert --no-verify m.h5 out.h5").err;
    CONTAINS(said, "m.h5: c did not verify");
    LACKS(said, "b did not verify");
    PRINTS(0, "cat out.h5 'c[:2]'", "98 99\n");
}
END_TEST
