/* Keys, printable text, and the names of statuses and dtypes. */
#include "support.h"

static const struct {
    const char *key, *prefix, *name;
} splits[] = {
    {"model/fc1/.ATTRIBUTES/weight", "model/fc1/.ATTRIBUTES/", "weight"},
    {".ATTRIBUTES/step", ".ATTRIBUTES/", "step"},
    {"/.ATTRIBUTES/step", "/.ATTRIBUTES/", "step"},
    {"a/.ATTRIBUTES/", "a/.ATTRIBUTES/", ""},
    {"a/.ATTRIBUTES/b/.ATTRIBUTES/c", "a/.ATTRIBUTES/", "b/.ATTRIBUTES/c"},
    {"..ATTRIBUTES/.ATTRIBUTES/w", "..ATTRIBUTES/.ATTRIBUTES/", "w"},
    {"a/..ATTRIBUTES/w"},
    {"a/.ATTRIBUTES"},
    {"a/w"},
    {""},
    {NULL},
};

TEST_EACH(a_key_splits_after_its_attributes_segment, COUNT(splits))
{
    size_t length = 0;
    const char *name = NULL;
    ck_assert_int_eq(h5ckpt_key_split(splits[_i].key, &length, &name),
                     splits[_i].prefix ? H5CKPT_OK : H5CKPT_ERR_INVALID);
    ck_assert_uint_eq(length, splits[_i].prefix ? strlen(splits[_i].prefix) : 0);
    ck_assert_pstr_eq(name, splits[_i].name);
}

static const char *const printables[][2] = {
    {"plain \xc3\xa9 \xf0\x9f\x99\x82", "plain \xc3\xa9 \xf0\x9f\x99\x82"},
    {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
    {"\xc2\x9b", "\\xc2\\x9b"},                     /* a C1 control */
    {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},            /* a line separator */
    {"\xc0\xaf", "\\xc0\\xaf"},                     /* overlong */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80"},            /* a surrogate */
    {"\xe2\x82 \xe2\x82", "\\xe2\\x82 \\xe2\\x82"}, /* cut short */
};

TEST_EACH(untrusted_text_stays_text, COUNT(printables))
{
    const char *text = printables[_i][0], *expected = printables[_i][1];
    char out[64];
    ck_assert_uint_eq(h5ckpt_printable(text, strlen(text), out, sizeof out), strlen(expected));
    ck_assert_str_eq(out, expected);
    ck_assert_uint_eq(h5ckpt_printable(text, strlen(text), out, 4), strlen(expected));
    ck_assert_str_eq(out, format("%.3s", expected));
}

TEST(every_status_and_dtype_has_its_name)
{
    for (h5ckpt_status status = H5CKPT_ERR_INVALID; status <= H5CKPT_ERR_DEVICE; status++)
        CONTAINS(h5ckpt_status_name(status), "H5CKPT_ERR_");
    ck_assert_str_eq(h5ckpt_status_name(H5CKPT_ERR_SHAPE), "H5CKPT_ERR_SHAPE");
    ck_assert_str_eq(h5ckpt_status_name((h5ckpt_status)99), "an unknown status");
    for (h5ckpt_dtype dtype = H5CKPT_BOOL; dtype <= H5CKPT_F4E2M1X2; dtype++)
        ck_assert_int_eq(h5ckpt_dtype_from_name(h5ckpt_dtype_name(dtype)), dtype);
    ck_assert(!h5ckpt_dtype_name((h5ckpt_dtype)99) && !h5ckpt_dtype_size((h5ckpt_dtype)-1) &&
              !h5ckpt_dtype_from_name("f128"));
    ck_assert_str_eq(h5ckpt_version(),
                     format("%d.%d.%d", H5CKPT_VERSION_MAJOR, H5CKPT_VERSION_MINOR, H5CKPT_VERSION_PATCH));
}
