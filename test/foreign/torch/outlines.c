/* The texts by which Python rebuilds what a PyTorch file holds, and how they travel. */
#include "craft.h"

#include <string.h>

static const char *metadata_at(const char *path, const char *node, const char *name)
{
    h5ckpt_file *file = open_file(path);
    h5ckpt_id id;
    OK(h5ckpt_find_node(file, node, &id, ERR));
    const char *text = h5ckpt_metadata(h5ckpt_file_node(file, id), name);
    return text ? text : "";
}

/* With ' for each ", so that the expected texts stay legible. */
static const char *outline_at(const char *path, const char *node)
{
    char *text = format("%s", metadata_at(path, node, "h5ckpt_python"));
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    return text;
}

static const char *const outlined[][2] = {
    {"{'a': 'text', 'b': {'c': np.ones(2)}}", ""},
    {"{'b': {'c': 'x'}, 'a': 'y'}", "{'keys':['b','a']}"},
    {"state_dict({'b': t, 'fc.w': t, 'fc.in.w': t, 'out.w': t})",
     "{'type':'OrderedDict','arrays':'torch','dotted':true,"
     "'_metadata':{'OrderedDict':[['',{'dict':[['version',1]]}]]}}"},
    {"{'fc.w': t, 'b': t}", "{'arrays':'torch','keys':['fc.w','b']}"},
    {"{'a.x.w': t, 'b.w': t, 'a.y.w': t}", "{'arrays':'torch','keys':['a.x.w','b.w','a.y.w']}"},
    {"{0: 'a', '0': 'b', (1, b'z'): 'c', 0.5: 'd', -2**70: 'e', '\\ud800': 'f', '\\0\\\\': 'g', None: 'h'}",
     "{'keys':[0,'0',{'tuple':[1,{'bytes':'7a'}]},{'float':'000000000000e03f'},{'int':'-0x400000000000000000'"
     "},"
     "{'str':'eda080'},'\\u0000\\\\',null],'unnamed':[1,2,3,4,5,6]}"},
    {"{'a.b': None, 'a': {'b': None}, 'c': {'d': 'x'}, 'c.d': None}",
     "{'keys':['a.b','a','c','c.d'],'unnamed':[3],"
     "'values':{'a.b':null,'a':{'dict':[['b',null]]},'<key 3>':null}}"},
    {"[1, 1j, 2**64, [1, 0.5], (True,), frozenset('a'), {2}, Call('torch.Size', (2,)), np.int8(1), "
     "'\\udfff']",
     "{'type':'list','length':10,'kinds':{'0':'python','1':'python','2':'int','3':{'as':'list','ints':'if'},"
     "'4':'tuple','5':'frozenset','6':'set','7':'tuple','8':'scalar','9':'str'}}"},
    {"('x', None, [None, ()], set(), state_dict({}))",
     "{'type':'tuple','length':5,'values':{'1':null,'2':[null,{'tuple':[]}],'3':{'set':[]},"
     "'4':{'OrderedDict':[],'_metadata':{'OrderedDict':[['',{'dict':[['version',1]]}]]}}}}"},
    {"dict(last=view(s, 0, (1, 2, 3), (6, 1, 2)), gaps=view(s, 0, (2,), (2,)), plain=np.ones(1),"
     " fortran=np.ones((2, 3)).T, names=np.array(['ab']))",
     "{'arrays':'torch','kinds':{'last':{'as':'torch','order':[0,2,1]},'plain':'numpy',"
     "'fortran':{'as':'numpy','order':[1,0]},'names':{'as':'numpy','dtype':'<U2'}}}"},
    {"collections.Counter([3, 3])", "{'type':'Counter','keys':[3],'kinds':{'3':'python'}}"},
    {"collections.defaultdict(int, a='x')", "{'type':'defaultdict','factory':'int'}"},
    {"t", "{'type':'value','arrays':'torch'}"},
    {"(1, 2)", "{'type':'value','kinds':{'value':'tuple'}}"},
    {"None", "{'type':'value','values':{'value':null}}"},
    {"instance('my.Net', _parameters=dict(w=t), _modules={})", "{'arrays':'torch'}"},
};

#define PREAMBLE                                                                                             \
    "t, s = tensor([1]), Storage(range(6))\n"                                                                \
    "def state_dict(items):\n"                                                                               \
    "    made = collections.OrderedDict(items)\n"                                                            \
    "    made._metadata = collections.OrderedDict({'': {'version': 1}})\n"                                   \
    "    return made\n"

TEST_EACH(the_root_says_what_the_default_reading_would_get_wrong, 2)
{
    char *statements = PREAMBLE;
    for (size_t i = 0; i < COUNT(outlined); i++)
        statements = format("%ssave(%s, '%zu.pt', protocol=%d)\n", statements, outlined[i][0], i, _i ? 4 : 2);
    craft(statements);
    for (size_t i = 0; i < COUNT(outlined); i++)
        ck_assert_str_eq(outline_at(format("%zu.pt", i), ""), outlined[i][1]);
}
END_TEST

TEST(inner_containers_have_outlines_and_add_no_nodes)
{
    craft(PREAMBLE
          "same, array = {'w': t}, np.ones(2)\n"
          "save({'none': {}, 'a': same, 'b': same, 'in': {'x.y': t}, 'in.z': t, 'raw': b'x', 'z': 1 - 2j,\n"
          "  'p': array, 'q': array})");
    h5ckpt_file *file = open_file("m.pt");
    ck_assert_uint_eq(h5ckpt_file_node_count(file), 5);
    ck_assert_str_eq(outline_at("m.pt", "a"), "{'arrays':'torch','keys':['w'],'shared':1}");
    ck_assert_str_eq(outline_at("m.pt", "b"), outline_at("m.pt", "a"));
    ck_assert_str_eq(outline_at("m.pt", "in"), "{'arrays':'torch','keys':['x.y']}");
    ck_assert_str_eq(outline_at("m.pt", "in/x"), "");
    ck_assert_str_eq(metadata_at("m.pt", "", "raw.is_bytes"), "true");
    double z[2];
    OK(h5ckpt_read(file, "z", H5CKPT_C128, z, 0, NULL, ERR));
    ck_assert(z[0] == 1 && z[1] == -2);
    const h5ckpt_node *root = h5ckpt_file_node(file, 0);
    ck_assert_ptr_eq(h5ckpt_entry_tied_to(h5ckpt_find_entry(root, "q")), h5ckpt_find_entry(root, "p"));
}
END_TEST

TEST(a_key_with_more_paths_than_a_file_could_list_is_refused)
{
    /* The key is a tuple of 60 levels, each of which holds the last twice. */
    craft("levels = b''.join(b'q%ch%c\\x86' % (n, n) for n in range(60))\n"
          "save(b'\\x80\\x02}N' + levels + b'K\\1s.')");
    h5ckpt_file *file;
    FAILS(H5CKPT_ERR_LIMIT, h5ckpt_open("m.pt", NULL, &file, ERR), "max_bytes");
}
END_TEST

#define MODEL "{'arrays':'torch','dotted':true}"
#define RUN "{'keys':['model','step'],'kinds':{'step':'python'}}"

static void convert(const char *path, const h5ckpt_convert_options *options)
{
    OK(h5ckpt_convert(open_file("m.pt"), path, options, ERR));
}

TEST(an_outline_stays_with_its_items_in_a_conversion)
{
    craft("save({'model': {'fc.w': tensor([1])}, 'step': 3})");
    static const char *const paths[] = {"m.h5", "m.safetensors"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        convert(paths[i], NULL);
        ck_assert_str_eq(outline_at(paths[i], ""), RUN);
        ck_assert_str_eq(outline_at(paths[i], "model"), MODEL);
    }
    convert("part.safetensors", CONVERT_OPTIONS(.node = "model"));
    ck_assert_str_eq(outline_at("part.safetensors", ""), MODEL);
    ck_assert_str_eq(metadata_at("part.safetensors", "", "format"), "pt");
    convert("lifted.h5",
            CONVERT_OPTIONS(.save = SAVE_OPTIONS(.renames = &(h5ckpt_rename){"model", ""}, .n_renames = 1)));
    ck_assert_str_eq(outline_at("lifted.h5", ""), MODEL);
    convert("lowered.h5",
            CONVERT_OPTIONS(.save = SAVE_OPTIONS(.renames = &(h5ckpt_rename){"", "run"}, .n_renames = 1)));
    ck_assert_str_eq(outline_at("lowered.h5", ""), "");
    ck_assert_str_eq(outline_at("lowered.h5", "run"), RUN);
}
END_TEST

TEST(a_merge_joins_outlines_and_takes_a_strings_mark_from_its_input)
{
    craft("save({'none': None, 'step': 3, 'a': b'x', 'b': b'y'})\n"
          "save({5: (1, 2), 'step': np.int64(4), 'a': 'text'}, 'later.pt')");
    OK(h5ckpt_merge((h5ckpt_file *[]){open_file("m.pt"), open_file("later.pt")}, 2, "m.h5", NULL, ERR));
    ck_assert_str_eq(outline_at("m.h5", ""),
                     "{'keys':['none','step','a','b',5],'kinds':{'step':'scalar','5':'tuple'},"
                     "'values':{'none':null}}");
    ck_assert_str_eq(metadata_at("m.h5", "", "a.is_bytes"), "false");
    ck_assert_str_eq(metadata_at("m.h5", "", "b.is_bytes"), "true");
}
END_TEST
