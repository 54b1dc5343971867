/* What convert and merge refuse to lose, and what they leave out without a word. */
#include "command.h"

#define EMPTY_INPUT "'" TEST_DATA "/hdf5/ort_empty/checkpoint.ortcp'"
#define TABLE "numpy.zeros(2, 'i4,f8,u1')"

/* Each is followed by IN and OUT. */
static const char *const writers[] = {"convert", "merge " EMPTY_INPUT};

static void needs_lossy(const char *arguments, const char *const *words)
{
    const char *before = list_folder("."), *refusal = command(2, arguments).err;
    ck_assert_str_eq(list_folder("."), before);
    CONTAINS(refusal, "--exclude or --lossy");
    const char *warnings = command(0, format("%s --lossy", arguments)).err;
    for (; *words; words++) {
        CONTAINS(refusal, *words);
        CONTAINS(warnings, *words);
    }
}

static void is_quiet(const char *arguments)
{
    ck_assert_str_eq(command(0, arguments).err, "");
}

static void write_safetensors(const char *path, const char *header, const char *data)
{
    char *bytes = format("12345678%s%s", header, data);
    size_t size = strlen(bytes);
    memcpy(bytes, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    write_file(path, bytes, size);
}

static bool mentions(const char *path, const char *text)
{
    int status;
    run(format("grep -q '%s' %s", text, path), &status);
    return !status;
}

TEST_EACH(every_unreadable_tensor_is_listed, COUNT(writers))
{
    with_h5py("m.h5", "f['w'] = [1.5]; f.create_dataset('packed', data=numpy.zeros(999), compression='lzf'); "
                      "[f.create_dataset('log/t%d' % i, data=" TABLE ") for i in range(30)]");
    needs_lossy(format("%s m.h5 out.h5", writers[_i]), PATTERNS("packed", "t0:", "t9:", "t29:"));
    PRINTS(0, "cat out.h5 w", "1.5\n");
    is_quiet(format("%s m.h5 out.h5 --exclude log --exclude packed", writers[_i]));
    COMPLAINS(2, format("%s m.h5 m.h5 --to h5", writers[_i]), "31 losses");
    command(0, format("%s m.h5 m.h5 --to h5 --lossy", writers[_i]));
    PRINTS(0, "diff m.h5 out.h5 w", "");
}
END_TEST

TEST_EACH(an_unreadable_attribute_is_a_loss_only_if_its_object_is_taken, COUNT(writers))
{
    with_h5py("m.h5", "f['a/w'] = f['a/v'] = f['b/w'] = f['c/w'] = [1.5]; f['c/twin'] = f['a/w']; "
                      "f['a/w'].attrs['origin'] = f['b'].attrs['history'] = " TABLE);
    const char *start = format("%s m.h5 out.h5", writers[_i]);
    needs_lossy(start, PATTERNS("origin", "history"));
    needs_lossy(format("%s --include b/w", start), PATTERNS("history"));
    needs_lossy(format("%s --include c", start), PATTERNS("origin"));
    is_quiet(format("%s --exclude a/w --exclude b --exclude c/twin", start));
    is_quiet(format("%s --include '**/v'", start));
    is_quiet("convert m.h5 out.h5 --node c --exclude twin");
}
END_TEST

TEST_EACH(attributes_are_not_dropped_for_where_they_lie, COUNT(writers))
{
    with_h5py("m.h5", "f['type'] = numpy.dtype('f4'); f['type'].attrs['unit'] = 'kg'; f['w'] = [1.5]; "
                      "f['w'].attrs['note'] = 'one'; f.attrs['w/note'] = 'another'; "
                      "f['v'] = [2.5]; f['v'].attrs['note'] = 'linked'; f['x'] = f['v']");
    const char *start = format("%s m.h5 out.h5", writers[_i]);
    needs_lossy(start, PATTERNS("w/note"));
    is_quiet(format("%s --exclude w --exclude v", start));
    PRINTS(0, "cat out.h5 @type/unit", "kg");
    PRINTS(0, "cat out.h5 @x/note", "linked");
}
END_TEST

TEST_EACH(each_format_names_what_it_cannot_hold, COUNT(writers))
{
    h5ckpt_graph *graph = new_graph();
    h5ckpt_node *root = h5ckpt_root(graph);
    H5CKPT_BIND(root, "w", ((float[]){1, 2}), 2);
    H5CKPT_BIND_AS(root, "waves", H5CKPT_C128, ((double[]){1, 2}), 1);
    H5CKPT_BIND_AS(root, "words", H5CKPT_STRING, ((h5ckpt_bytes[]){{"a", 1}, {"b\0c", 3}}), 2);
    h5ckpt_set_metadata(root, "", "nameless");
    h5ckpt_set_metadata(h5ckpt_child(root, "node"), "latin", "caf\xe9");
    save(graph, "m.h5");
    const char *start = format("%s m.h5", writers[_i]);
    is_quiet(format("%s out.h5", start));
    needs_lossy(format("%s out.safetensors", start), PATTERNS("waves", "words", "latin"));
    needs_lossy(format("%s plain.h5 --to hdf5", start), PATTERNS("words", "empty name"));
    needs_lossy(format("%s web --to tfjs --meta licence=MIT", start), PATTERNS("waves", "latin", "licence"));
    for (const char *const *path = PATTERNS("out.safetensors", "plain.h5", "web"); *path; path++)
        PRINTS(0, format("cat %s w", *path), "1 2\n");
    PRINTS(0, "diff m.h5 web words", "");
    is_quiet(format("%s out.safetensors --exclude 'w*s' --exclude node", start));
}
END_TEST

TEST_EACH(no_text_of_a_safetensors_shard_vanishes, COUNT(writers))
{
    const char *index = "{\"weight_map\": {\"a\": \"1.safetensors\", \"b\": \"2.safetensors\"}}";
    const char *tensor = "{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}";
    write_file("m.safetensors.index.json", index, strlen(index));
    write_safetensors("1.safetensors", format("{\"__metadata__\":{\"by\":\"me\"},\"a\":%s}", tensor), "a");
    write_safetensors("2.safetensors",
                      format("{\"__metadata__\":{\"by\":\"you\",\"raw\":\"\\u0000\"},\"b\":%s}", tensor),
                      "b");
    needs_lossy(format("%s m.safetensors.index.json out.h5", writers[_i]), PATTERNS("'raw'"));
    PRINTS(0, "cat out.h5 @by", "me");
    PRINTS(0, "cat out.h5 @by~2", "you");
}
END_TEST

TEST_EACH(a_rename_displaces_no_text_unasked, COUNT(writers))
{
    with_h5py("m.h5",
              "f['a/v'] = f['b/w'] = [1.5]; f['a'].attrs['note'] = 'one'; f['b'].attrs['note'] = 'two'; "
              "f['a'].attrs['by'] = f['b'].attrs['by'] = 'me'");
    const char *start = format("%s m.h5 out.h5", writers[_i]);
    needs_lossy(format("%s --rename a=b", start), PATTERNS("'note' of b"));
    is_quiet(format("%s --rename a= --rename b= --meta note=both", start));
    PRINTS(0, "cat out.h5 @note", "both");
}
END_TEST

TEST_EACH(a_flat_name_displaces_no_text_unasked, COUNT(writers))
{
    with_h5py("m.h5", "f['a/w'] = [1.5]; f['a'].attrs['note'] = 'one'; f.attrs['a/note'] = 'two'; "
                      "f['a'].attrs['by'] = f.attrs['a/by'] = 'me'");
    needs_lossy(format("%s m.h5 out.safetensors", writers[_i]), PATTERNS("'note' of a"));
    PRINTS(0, "cat out.safetensors @a/note", "two");
    PRINTS(0, "cat out.safetensors @a/by", "me");
}
END_TEST

TEST_EACH(ordinary_conversions_need_no_flag, COUNT(writers))
{
    const char *start = writers[_i], *to_web = "--to tfjs --cast f32 --cast i32";
    for (const char *const *path = PATTERNS("torch/convnet", "tfjs/layers_model", "tf/keras_model"); *path;
         path++) {
        command(0, format("%s '%s' out.h5", start, data_path(*path)));
        is_quiet(format("%s out.h5 web %s", start, to_web));
    }
    command(0, format("%s '%s' out.h5 --exclude metadata", start, data_path("gguf/quantised")));
    is_quiet(format("%s out.h5 web %s", start, to_web));
    command(0, format("%s '%s' out.h5 --exclude metadata --blocks", start, data_path("gguf/quantised")));
    needs_lossy(format("%s out.h5 web %s", start, to_web), PATTERNS(".quantization"));
}
END_TEST

TEST_EACH(lossy_accepts_no_damage, COUNT(writers))
{
    save(model_graph(), "m.h5");
    damage_weight("m.h5");
    COMPLAINS(1, format("%s m.h5 out.h5 --lossy", writers[_i]), "weight");
    ck_assert_str_eq(list_folder("."), "m.h5 ");
}
END_TEST

TEST_EACH(the_metadata_of_what_a_filter_removes_is_gone, COUNT(writers))
{
    with_h5py("m.h5", "f['g/w'] = f['g/private'] = f['g/dotted.name'] = f['h.x/w'] = [1.5]; "
                      "f.visititems(lambda name, item: item.attrs.update({'a/b': 'about ' + name + ';'}))");
    is_quiet("convert m.h5 ours.h5");
    is_quiet("convert m.h5 flat.safetensors");
    is_quiet("convert flat.safetensors from_flat.h5");
    const char *const filters[] = {"--exclude g/private --exclude g.dotted.name --exclude h.x",
                                   "--include g/w"};
    for (const char *const *path = PATTERNS("m.h5", "ours.h5", "flat.safetensors", "from_flat.h5"); *path;
         path++) {
        for (size_t i = 0; i < COUNT(filters); i++) {
            const char *out = i ? "out.h5" : "out.safetensors";
            is_quiet(format("%s %s %s %s", writers[_i], *path, out, filters[i]));
            ck_assert(mentions(out, "about g;") && mentions(out, "about g/w;"));
            ck_assert_msg(!mentions(out, "private\\|dotted\\|about h"), "from %s, %s", *path, filters[i]);
        }
    }
}
END_TEST

TEST_EACH(the_metadata_of_a_tensor_follows_a_rename, COUNT(writers))
{
    with_h5py("m.h5", "f['g/w'] = [1.5]; f['g/w'].attrs['unit'] = 'kg'");
    is_quiet(format("%s m.h5 out.h5 --include g/w --rename g/w=h/v", writers[_i]));
    PRINTS(0, "cat out.h5 h/@v/unit", "kg");
    LACKS(command(0, "ls out.h5").out, "g/");
}
END_TEST
