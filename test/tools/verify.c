/* What the command says of values that it cannot read or cannot check. */
#include "command.h"

/* Writes "m.h5", with one tensor that needs a filter plugin and one that has checksums. */
static void write_with_a_plugin_filter(void)
{
    const char *script =
        "import h5py, numpy as np\n"
        "with h5py.File('m.h5', 'w') as f:\n"
        "    f.create_dataset('a', data=np.zeros(1000, 'f4'), compression='lzf', fletcher32=True)\n"
        "    f.create_dataset('b', data=np.frombuffer(b'some values', 'u1'), fletcher32=True)\n";
    write_file("script.py", script, strlen(script));
    run(format("'%s' script.py", TEST_PYTHON), NULL);
}

TEST(what_was_not_read_exits_with_2_unless_there_is_damage_too)
{
    write_with_a_plugin_filter();
    PRINTS(2, "verify m.h5", "not read: .ATTRIBUTES/a\n");
    flip_bit("m.h5", find_bytes("m.h5", "some values", 11));
    PRINTS(1, "verify m.h5", "failed: .ATTRIBUTES/b\nnot read: .ATTRIBUTES/a\n");
}
END_TEST

TEST(an_unknown_safetensors_type_is_not_verified)
{
    const char bytes[] =
        "\x38\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F3\",\"shape\":[2],\"data_offsets\":[0,1]}}   x";
    write_file("m.safetensors", bytes, sizeof bytes - 1);
    PRINTS(2, "verify m.safetensors", "not read: .ATTRIBUTES/w\n");
}
END_TEST

static const char *const readers[] = {"cat m.h5 model/fc1/bias", "verify m.h5", "stats m.h5",
                                      "diff m.h5 m.h5", "convert m.h5 out.h5"};

TEST_EACH(with_a_damaged_index_only_listing_succeeds, COUNT(readers))
{
    save(model_graph(), "m.h5");
    flip_bit("m.h5", find_bytes("m.h5", "fc10", 4));
    CONTAINS(command(0, "ls m.h5").out, "fc10");
    COMPLAINS(1, readers[_i], "convert --no-verify");
    ck_assert_str_eq(list_folder("."), "m.h5 ");
}
END_TEST
