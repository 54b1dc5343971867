#include "save/outlines.h"
#include "catalog/subject.h"
#include "support.h"

/* The first input's outline, a later one's, and the result; with ' for ". */
static const char *const cases[][3] = {
    {"{'type':'list','length':2}", "{'type':'tuple','length':10}", "{'type':'list','length':10}"},
    {"{'length':10}", "{'length':2,'arrays':'torch'}", "{'length':10,'arrays':'torch'}"},
    {"{'keys':['b',1,null]}", "{'keys':['a','1',{'tuple':[]},true,1.5,'b',-2,'a']}",
     "{'keys':['b',1,null,'a',-2]}"},
    {"{'keys':['\\n\\'','']}", "{'keys':['\\u000a\\u0022','','\\\\n']}", "{'keys':['\\n\\'','','\\\\n']}"},
    {"{'kinds':{'a':'int','b':'str'}}", "{'kinds':{'c':{'as':'set'},'a':'python'}}",
     "{'kinds':{'a':'python','b':'str','c':{'as':'set'}}}"},
    {" { 'values' : { } } ", "{'values':{'},':[[], {},-1.5e+3]}}", "{'values':{'},':[[], {},-1.5e+3]}}"},
    {"{}", "{'values':{'a':null},'keys':['a'],'shared':1}", "{'keys':['a'],'values':{'a':null}}"},
    {"{'keys':{},'kinds':3}", "{'keys':['a'],'kinds':{}}", "{'keys':{},'kinds':3}"},
    {"{'keys':[", "{'keys':['a']}", "{'keys':["},
};

static const char *const malformed[] = {
    "",
    "[]",
    "{'values':{'a':nil}}",
    "{'values':{'a':1,}}",
    "{'values':{'a' 1}}",
    "{'values':{'a':[1}]}",
    "{'length':01}",
    "{'length':1.}",
    "{'length':1} x",
    "{'keys':['\\x']}",
    "{'keys':['\\u00']}",
    "{'keys':['a\\",
    "{'keys':['\n']}",
};

static const char *with_quotes(const char *text)
{
    char *copy = format("%s", text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static const char *merged(const char *first, const char *later)
{
    struct hc_catalog catalog;
    OK(hc_catalog_init(&catalog, HC_OF_FILE, ERR));
    h5ckpt_node *root = hc_catalog_root(&catalog);
    OK(hc_merge_outline(root, with_quotes(first), ERR));
    OK(hc_merge_outline(root, with_quotes(later), ERR));
    const char *outline = format("%s", h5ckpt_metadata(root, HC_OUTLINE));
    hc_catalog_free(&catalog);
    return outline;
}

TEST(a_later_outline_adds_its_items)
{
    for (size_t i = 0; i < COUNT(cases); i++)
        ck_assert_str_eq(merged(cases[i][0], cases[i][1]), with_quotes(cases[i][2]));
}
END_TEST

TEST(a_malformed_outline_adds_nothing)
{
    for (size_t i = 0; i < COUNT(malformed); i++)
        ck_assert_str_eq(merged("{}", malformed[i]), "{}");
    char *deep = memset(scratch(100000), '[', 100000);
    ck_assert_str_eq(merged("{}", format("{'keys':%s", deep)), "{}");
}
END_TEST
