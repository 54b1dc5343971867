#include "craft.h"

void craft_with(const char *folder, const char *statements)
{
    write_file("statements.py", statements, strlen(statements));
    run(format(TEST_PYTHON " '%s/foreign/%s/craft.py' \"$(cat statements.py)\" && rm statements.py",
               TEST_SOURCES, folder),
        NULL);
}

void craft(const char *statements)
{
    craft_with("torch", statements);
}

static char *element_text(const void *values, h5ckpt_dtype dtype, size_t i)
{
    if (dtype == H5CKPT_STRING) {
        h5ckpt_bytes string = ((const h5ckpt_bytes *)values)[i];
        return format("%.*s", (int)string.size, string.size ? (const char *)string.data : "");
    }
    if (dtype == H5CKPT_C64)
        return format("%g%+gj", ((const float *)values)[2 * i], ((const float *)values)[2 * i + 1]);
    if (dtype == H5CKPT_F32 || dtype == H5CKPT_F64)
        return format("%g", dtype == H5CKPT_F32 ? ((const float *)values)[i] : ((const double *)values)[i]);
    if (dtype == H5CKPT_U64)
        return format("%llu", (unsigned long long)((const uint64_t *)values)[i]);
    ck_assert(dtype == H5CKPT_I32 || dtype == H5CKPT_I64 || dtype == H5CKPT_BOOL);
    return format("%lld", dtype == H5CKPT_I64   ? (long long)((const int64_t *)values)[i]
                          : dtype == H5CKPT_I32 ? ((const int32_t *)values)[i]
                                                : ((const bool *)values)[i]);
}

char *values_of(h5ckpt_file *file, const char *key)
{
    const h5ckpt_entry *entry = h5ckpt_find_entry(h5ckpt_file_node(file, 0), key);
    ck_assert_msg(entry, "%s is not among %s", key, list_tensors(file));
    const void *values;
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    OK(h5ckpt_map(file, key, dtype, &values, h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry), ERR));
    char *text = "";
    for (size_t i = 0; i < h5ckpt_entry_elements(entry); i++)
        text = format("%s%s%s", text, i ? " " : "", element_text(values, dtype, i));
    return text;
}

void check_problem(h5ckpt_file *file, const char *key, h5ckpt_status status, const char *text)
{
    float value;
    FAILS(status, h5ckpt_read_range(file, key, H5CKPT_F32, &value, 0, 1, NULL, ERR), key, text);
}
