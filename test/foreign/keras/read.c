#include "../torch/craft.h"

#include <unistd.h>

#define WEIGHTS                                                                                              \
    "import h5py, json\n"                                                                                    \
    "def weights(path, layer, values, **options):\n"                                                         \
    "    with h5py.File(path, 'w') as f: f.create_dataset(f'layers/{layer}/vars/0', "                        \
    "data=np.float32(values), **options)\n"                                                                  \
    "    return Path(path).read_bytes()\n"

static void save_archive(bool is_deflated, const char *options)
{
    craft(format(WEIGHTS
                 "members = {'config.json': '{}', 'model.weights.h5': weights('w', 'dense', [7, 8], %s)}\n"
                 "Path('m.keras').write_bytes(zipped(members, %d))",
                 options, 8 * is_deflated));
}

TEST_EACH(an_archive_gives_its_weights_stored_or_deflated, 4)
{
    save_archive(_i % 2, _i / 2 ? "compression='gzip'" : "");
    h5ckpt_file *file = open_file("m.keras");
    ck_assert_int_eq(h5ckpt_file_format(file), H5CKPT_FORMAT_KERAS);
    ck_assert_uint_eq(h5ckpt_file_size(file), size_of_file("m.keras"));
    ck_assert_str_eq(values_of(file, "layers/dense/vars/0"), "7 8");
}
END_TEST

TEST(a_flipped_bit_in_an_archive_fails_the_read)
{
    save_archive(false, "");
    flip_bit("m.keras", find_bytes("m.keras", (float[]){7, 8}, 8));
    check_problem(open_file("m.keras"), "layers/dense/vars/0", H5CKPT_ERR_CHECKSUM, "CRC-32");
}
END_TEST

TEST(shards_make_one_model)
{
    craft(WEIGHTS "weights('m_0.weights.h5', 'a', [1, 2]); weights('m_1.weights.h5', 'b', [3])\n"
                  "weights('m_2.weights.h5', 'c', [4], compression='gzip')\n"
                  "groups = {'/layers/a/vars': ['m_0.weights.h5', 'm_2.weights.h5'], '/layers/b/vars': "
                  "'m_1.weights.h5'}\n"
                  "Path('m.weights.json').write_text(json.dumps({'weight_map': groups}))");
    h5ckpt_file *file = open_file("m.weights.json");
    ck_assert_str_eq(values_of(file, "layers/a/vars/0"), "1 2");
    ck_assert_str_eq(values_of(file, "layers/b/vars/0"), "3");
    check_problem(file, "layers/c/vars/0", H5CKPT_ERR_UNSUPPORTED, "m_2.weights.h5");
    run("cp m_0.weights.h5 m_1.weights.h5", NULL);
    FAILS(H5CKPT_ERR_FORMAT, try_open("m.weights.json", 0, ERR), "m_1.weights.h5", "twice");
    run("ln -f m_0.weights.h5 m_1.weights.h5", NULL);
    FAILS(H5CKPT_ERR_FORMAT, try_open("m.weights.json", 0, ERR), "m_1.weights.h5", "second name");
    ck_assert_int_eq(unlink("m_1.weights.h5"), 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("m.weights.json", 0, ERR), "missing", "m_1.weights.h5");
}
END_TEST

TEST(shards_keep_their_attributes)
{
    craft(WEIGHTS "for name in 'ab':\n"
                  "    weights(f'{name}.weights.h5', name, [1])\n"
                  "    with h5py.File(f'{name}.weights.h5', 'a') as f:\n"
                  "        f[f'layers/{name}/vars'].attrs['name'] = f.attrs['part'] = name\n"
                  "        f.create_group('layers/relu').attrs['name'] = 'relu'\n"
                  "groups = {f'/layers/{name}/vars': f'{name}.weights.h5' for name in 'ab'}\n"
                  "Path('m.weights.json').write_text(json.dumps({'weight_map': groups}))");
    h5ckpt_file *file = open_file("m.weights.json");
    const h5ckpt_node *root = h5ckpt_file_node(file, 0);
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_find_child(root, "layers/b/vars"), "name"), "b");
    ck_assert_str_eq(h5ckpt_metadata(root, "layers/relu/name"), "relu");
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_convert(file, "out.h5", NULL, ERR),
          "'part' of / differs between the shards");
}
END_TEST
