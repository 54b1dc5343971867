#include "compare.h"

#include <sys/stat.h>
#include <unistd.h>

/* JSON here is written with ' for ". */
static char *json(const char *text)
{
    char *copy = format("%s", text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static void write_json(const char *path, const char *text)
{
    write_file(path, json(text), strlen(text));
}

static void write_tensors(const char *path, const char *header, const char *data)
{
    uint64_t length = strlen(header);
    char *bytes = format("12345678%s%s", json(header), data);
    memcpy(bytes, &length, sizeof length);
    write_file(path, bytes, sizeof length + length + strlen(data));
}

static void check_pair(const char *path, const char *key, const char *wanted)
{
    char found[3] = "";
    OK(h5ckpt_read(open_file(path), key, H5CKPT_U8, found, 1, SHAPE(2), ERR));
    ck_assert_str_eq(found, wanted);
}

#define PAIR(name, start, end) "'" name "':{'dtype':'U8','shape':[2],'data_offsets':[" #start "," #end "]}"

static const struct {
    const char *header, *data, *message;
} malformed[] = {
    {"{'w':", "", "bad JSON at line 1"},
    {"{} x", "", "nothing after the object"},
    {"{'\xff':1}", "", "bad JSON"},
    {"{" PAIR("w", 0, 2) "," PAIR("w", 2, 4) "}", "abcd", "'w' occurs twice"},
    {"{'__metadata__':{},'__metadata__':{}}", "", "occurs twice"},
    {"{'__metadata__':{'a':'','a':''}}", "", "duplicate"},
    {"{" PAIR("w", 0, 2) ",\n }", "ab", "line 2, column 1: expected a name"},
    {"{" PAIR("w", 0, 2), "ab", "expected ',' or '}'"},
    {"{'w' {}}", "", "expected ':'"},
    {"{'a\\u0000':1}", "", "holds a NUL"},
    {" []", "", "expected an object"},
    {"{'__metadata__':[]}", "", "__metadata__ is not an object"},
    {"{'__metadata__':{'epoch':3}}", "", "'epoch' is not a string"},
    {"{'w':3}", "", "'w' needs"},
    {"{'w':{'shape':[],'data_offsets':[0,1]}}", "a", "'w' needs"},
    {"{'w':{'dtype':'U8','shape':[],'data_offsets':[0,1,1]}}", "a", "'w' needs"},
    {"{" PAIR("w", 2, 0) "}", "ab", "'w' needs"},
    {"{" PAIR("w", -2, 0) "}", "ab", "'w' needs"},
    {"{'w':{'dtype':'U8','data_offsets':[0,1]}}", "a", "no list as its \"shape\""},
    {"{'w':{'dtype':'U8','shape':[1,-1],'data_offsets':[0,1]}}", "a", "axis 1"},
    {"{'w':{'dtype':'U8','shape':[1.5],'data_offsets':[0,1]}}", "a", "axis 0"},
    {"{'w':{'dtype':'U8','shape':['1'],'data_offsets':[0,1]}}", "a", "axis 0"},
    {"{" PAIR("w", 0, 3) "}", "abc", "expected 2 bytes, found 3"},
    {"{" PAIR("v", 0, 2) "," PAIR("w", 1, 3) "}", "abc", "expected it at offset 2, found 1"},
    {"{" PAIR("w", 1, 3) "}", "abc", "expected it at offset 0, found 1"},
    {"{" PAIR("w", 0, 2) "}", "a", "is truncated"},
    {"{" PAIR("w", 0, 2) "}", "abc", "goes on after"},
};

TEST_EACH(a_malformed_file_is_refused, COUNT(malformed))
{
    write_tensors("a.safetensors", malformed[_i].header, malformed[_i].data);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a.safetensors", 0, ERR), "a.safetensors: ", malformed[_i].message);
}
END_TEST

TEST(a_header_longer_than_its_file_is_refused)
{
    write_file("a", "\x10\0\0\0\0\0\0\0{}", 10);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a", 0, ERR), "claims 16 bytes", "has 10");
    write_file("a", "\xff\xff\xff\xff\xff\xff\xff\xff{}", 10);
    FAILS(H5CKPT_ERR_FORMAT, try_open("a", 0, ERR), "claims 18446744073709551615 bytes");
}
END_TEST

static const char *const spellings[] = {
    "{" PAIR("h.2.w", 0, 2) "," PAIR("h.10.w", 2, 4) "}",
    "{" PAIR("h.10.w", 2, 4) "," PAIR("h.2.w", 0, 2) ",'__metadata__':null}     ",
    "\xef\xbb\xbf{\r\n\t" PAIR("h.2.w", 0, 2) ",\r\n\t" PAIR("h\\u002e10.w", 2, 4) "\r\n}\r\n",
    " {'h.2.w':{'data_offsets':[0.0,2e0],'more':{},'shape':[2.0],'dtype':'U8'}," PAIR("h.10.w", 2, 4) "}",
};

TEST_EACH(spelling_changes_neither_values_nor_order, COUNT(spellings))
{
    write_tensors("a", spellings[_i], "abcd");
    ck_assert_str_eq(list_tensors(open_file("a")), "h.2.w=u8[2] h.10.w=u8[2] ");
    check_pair("a", "h.10.w", "cd");
    check_pair("a", "h/2/w", "ab");
}
END_TEST

static const struct {
    const char *type, *shape, *problem;
} unreadable[] = {{"F6_E2M3", "4", "F6_E2M3"}, {"F4", "2,3", "even last axis"}, {"F4", "", "even last axis"}};

TEST_EACH(an_unknown_type_or_unpaired_f4_is_listed_and_can_be_skipped, COUNT(unreadable))
{
    const char *problem = unreadable[_i].problem;
    write_tensors("a",
                  format("{" PAIR("w", 0, 2) ",'x':{'dtype':'%s','shape':[%s],'data_offsets':[2,5]}}",
                         unreadable[_i].type, unreadable[_i].shape),
                  "abcde");
    h5ckpt_file *file = open_file("a");
    CONTAINS(h5ckpt_entry_problem(h5ckpt_find_entry(h5ckpt_file_node(file, 0), "x")), problem);
    FAILS(H5CKPT_ERR_UNSUPPORTED, h5ckpt_convert(file, "b.h5", NULL, ERR), "x", problem);
    OK(h5ckpt_convert(file, "b.h5", CONVERT_OPTIONS(.flags = H5CKPT_CONVERT_SKIP_UNSUPPORTED), ERR));
    ck_assert_str_eq(list_tensors(open_file("b.h5")), ".ATTRIBUTES/w=u8[2] ");
}
END_TEST

#define INDEX "model.safetensors.index.json"

/* The second shard also has a stale copy of `a`. */
static void write_shards(const char *first, const char *second)
{
    write_tensors(first, "{'__metadata__':{'format':'pt'}," PAIR("a", 0, 2) "}", "ab");
    write_tensors(second, "{'__metadata__':{'format':'pt'}," PAIR("a", 0, 2) "," PAIR("b", 2, 4) "}", "xxcd");
}

static void check_shards(const char *path)
{
    ck_assert_str_eq(list_tensors(open_file(path)), "a=u8[2] b=u8[2] ");
    ck_assert_str_eq(h5ckpt_metadata(h5ckpt_file_node(open_file(path), 0), "format"), "pt");
    check_pair(path, "a", "ab");
    check_pair(path, "b", "cd");
}

TEST_EACH(an_index_is_found_by_its_name_its_stem_or_its_folder, 2)
{
    write_shards("one", "two");
    write_json(INDEX,
               _i ? "\xef\xbb\xbf{\r\n 'weight_map': {'b': './two', 'a': 'one'},\r\n 'metadata': {}\r\n}\r\n"
                  : "{'metadata':{'total_size':4},'weight_map':{'a':'one','b':'two'}}");
    check_shards(INDEX);
    check_shards("model.safetensors");
    check_shards(".");
}
END_TEST

TEST(a_cache_of_links_into_a_flat_store_opens)
{
    ck_assert(mkdir("blobs", 0777) == 0 && mkdir("snapshot", 0777) == 0);
    write_shards("blobs/1f", "blobs/2e");
    write_json("blobs/3d", "{'weight_map':{'a':'one','b':'two'}}");
    ck_assert(symlink("../blobs/1f", "snapshot/one") == 0 && symlink("../blobs/3d", "snapshot/" INDEX) == 0);
    FAILS(H5CKPT_ERR_CHECKSUM, try_open("snapshot", 0, ERR), "missing", "snapshot/two");
    ck_assert_int_eq(symlink("../blobs/2e", "snapshot/two"), 0);
    check_shards("snapshot");
}
END_TEST

static const char *const bad_maps[][2] = {
    {"[]", "is not an object"},
    {"{'a':1}", "no file name for 'a'"},
    {"{'b':'one'}", "expects 'b' in one"},
    {"{'a':'../one'}", "leaves the checkpoint's folder"},
    {"{'a':'/one'}", "leaves the checkpoint's folder"},
    {"{'a':''}", "leaves the checkpoint's folder"},
    {"{'a':'.'}", "not a regular file"},
    {"{'a':'two','b':'./two'}", "second name"},
    {"{'a':'" INDEX "'}", INDEX ": the header claims"},
};

TEST_EACH(a_malformed_index_is_refused, COUNT(bad_maps))
{
    write_shards("one", "two");
    write_json(INDEX, format("{'weight_map':%s}", bad_maps[_i][0]));
    FAILS(H5CKPT_ERR_FORMAT, try_open(INDEX, 0, ERR), bad_maps[_i][1]);
}
END_TEST
