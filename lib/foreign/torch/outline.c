#include "foreign/torch/outline.h"

#include "foreign/torch/literal.h"
#include "foreign/torch/values.h"

#include <inttypes.h>
#include <string.h>

struct writing {
    struct hc_text *text;
    const struct hc_outlined *outlined;
    uint64_t *allowance;
    bool is_torch;
    struct hc_text name;
};

static bool fits_in_names(const struct hc_py *str)
{
    for (const char *at = str->text; str->length > H5CKPT_MAX_NAME_BYTES && *at; at += *at == '.') {
        size_t length = strcspn(at, ".");
        if (length > H5CKPT_MAX_NAME_BYTES)
            return false;
        at += length;
    }
    return true;
}

bool hc_is_spelled(const struct hc_py *key)
{
    if (hc_py_string(key))
        return !hc_has_surrogates(key) && fits_in_names(key);
    return !key || key->kind == HC_PY_GLOBAL || key->kind == HC_PY_INT || key->kind == HC_PY_UINT ||
           key->kind == HC_PY_BOOL || key->kind == HC_PY_NONE;
}

void hc_add_item_name(struct hc_text *text, const struct hc_py *key, size_t position, bool is_unnamed)
{
    if (is_unnamed || !key)
        hc_text_printf(text, is_unnamed ? "<key %zu>" : "%zu", position);
    else if (key->kind == HC_PY_INT)
        hc_text_printf(text, "%" PRId64, key->integer);
    else if (key->kind == HC_PY_UINT)
        hc_text_printf(text, "%" PRIu64, (uint64_t)key->integer);
    else if (key->kind == HC_PY_BOOL || key->kind == HC_PY_NONE)
        hc_text_printf(text, "%s", key->kind == HC_PY_NONE ? "None" : key->integer ? "True" : "False");
    else
        hc_text_add(text, key->text, key->length);
}

static void add(struct hc_text *text, const char *string)
{
    hc_text_add(text, string, strlen(string));
}

static void begin_member(struct hc_text *text, const char *name)
{
    hc_text_printf(text, "%s\"%s\":", text->length ? "," : "{", name);
}

static void add_quoted_name(struct writing *work, size_t position)
{
    const struct hc_outlined *outlined = work->outlined;
    hc_text_clear(&work->name);
    hc_add_item_name(&work->name, hc_contents_at(&outlined->contents, position).key, position,
                     outlined->items[position].is_unnamed);
    hc_add_json_string(work->text, hc_text_string(&work->name), work->name.length);
}

/* ---- Kinds ---- */

/* The axes from the slowest to the fastest; false if the elements have gaps or overlap. */
static bool find_dense_order(const h5ckpt_entry *entry, const uint64_t *strides, size_t *order)
{
    for (size_t axis = 0, at; axis < entry->rank; order[at] = axis++) {
        for (at = axis; at && strides[order[at - 1]] < strides[axis]; at--)
            order[at] = order[at - 1];
    }
    uint64_t dense = 1;
    for (size_t at = entry->rank; at-- > 0; dense *= entry->shape[order[at]]) {
        if (entry->shape[order[at]] > 1 && strides[order[at]] != dense)
            return false;
    }
    return true;
}

/* `order` and `dtype` may be NULL. */
static bool add_array_kind(struct writing *work, bool is_torch, size_t rank, const size_t *order,
                           const char *dtype)
{
    const char *as = is_torch ? "torch" : "numpy";
    if (!order && !dtype) {
        if (is_torch != work->is_torch)
            hc_text_printf(work->text, "\"%s\"", as);
        return is_torch != work->is_torch;
    }
    hc_text_printf(work->text, "{\"as\":\"%s\"", as);
    for (size_t at = 0; order && at < rank; at++)
        hc_text_printf(work->text, "%s%zu%s", at ? "," : ",\"order\":[", order[at], at + 1 < rank ? "" : "]");
    if (dtype) {
        add(work->text, ",\"dtype\":");
        hc_add_json_string(work->text, dtype, strlen(dtype));
    }
    add(work->text, "}");
    return true;
}

static bool add_numpy_kind(struct writing *work, const struct hc_python_tensor *tensor)
{
    const struct hc_numpy_array *array = &tensor->array;
    size_t order[H5CKPT_MAX_RANK];
    for (size_t at = 0; at < array->rank; at++)
        order[at] = array->rank - 1 - at;
    bool is_text = tensor->dtype == H5CKPT_STRING;
    return add_array_kind(work, false, array->rank, array->is_fortran && array->rank > 1 ? order : NULL,
                          is_text || *array->type == '>' ? array->type : NULL);
}

static void add_list_kind(struct hc_text *text, const struct hc_contents *list, h5ckpt_dtype dtype)
{
    bool has_ints = false;
    for (size_t i = 0; dtype == H5CKPT_F64 && i < list->count; i++)
        has_ints |= list->holder->items[i]->kind != HC_PY_FLOAT;
    hc_text_printf(text, has_ints ? "{\"as\":\"%s\",\"ints\":\"" : "\"%s\"", list->type);
    for (size_t i = 0; has_ints && i < list->count; i++)
        add(text, list->holder->items[i]->kind == HC_PY_FLOAT ? "f" : "i");
    add(text, has_ints ? "\"}" : "");
}

static bool add_kind(struct writing *work, const struct hc_outlined_item *item, struct hc_py *value)
{
    if (item->is_torch) {
        size_t order[H5CKPT_MAX_RANK];
        bool is_dense = item->strides && find_dense_order(item->entry, item->strides, order);
        return add_array_kind(work, true, item->entry->rank, is_dense ? order : NULL, NULL);
    }
    struct hc_python_tensor tensor;
    struct hc_contents list;
    if (item->entry->problem || !hc_python_tensor_of(value, &tensor))
        return false;
    if (tensor.is_numpy_array)
        return add_numpy_kind(work, &tensor);
    if (hc_contents_of(value, &list))
        add_list_kind(work->text, &list, tensor.dtype);
    else if (!tensor.items || tensor.dtype != H5CKPT_STRING)
        add(work->text, tensor.items ? "\"python\"" : "\"scalar\"");
    else if (value->kind == HC_PY_BIG_INT || (value->kind == HC_PY_STR && hc_has_surrogates(value)))
        add(work->text, value->kind == HC_PY_STR ? "\"str\"" : "\"int\"");
    else
        return false;
    return true;
}

/* ---- Keys ---- */

static bool is_literal(const struct hc_outlined_item *item)
{
    return !item->entry && !item->has_node;
}

/* Whether the keys are strs that are the items' names, and a walk of the node finds just those items. */
static bool are_keys_names(const struct hc_outlined *outlined)
{
    for (size_t i = 0; i < outlined->contents.count; i++) {
        if (outlined->items[i].is_unnamed || is_literal(&outlined->items[i]) ||
            !hc_py_string(hc_contents_at(&outlined->contents, i).key))
            return false;
    }
    return !outlined->may_hold_others;
}

static bool are_tensors_first(const struct hc_outlined *outlined)
{
    for (size_t i = 1; i < outlined->contents.count; i++) {
        if (outlined->items[i].entry && !outlined->items[i - 1].entry)
            return false;
    }
    return true;
}

/* A node's tensors are in the order of their items. So are its children, by their first items: it is enough
 * that no item returns to a node that has been left, or to one whose children have begun. */
static bool is_depth_first(const struct hc_outlined *outlined)
{
    const h5ckpt_node *last = outlined->node;
    for (size_t i = 0; i < outlined->contents.count; i++) {
        if (!outlined->items[i].entry)
            return false;
        const h5ckpt_entry *entry = outlined->items[i].entry;
        /* Until they are numbered at the end, nodes have their ids in the order in which they were made. */
        const h5ckpt_node *joint = entry->node;
        while (joint->id > last->id)
            joint = joint->parent;
        const h5ckpt_node *above = last;
        while (above->depth > joint->depth)
            above = above->parent;
        if (above != joint || entry->node->id < last->id)
            return false;
        last = entry->node;
    }
    return true;
}

/* A key without a literal, such as a class, reads as its name. */
static void add_keys(struct writing *work)
{
    const struct hc_outlined *outlined = work->outlined;
    size_t count = outlined->contents.count, n_unnamed = 0;
    begin_member(work->text, "keys");
    for (size_t i = 0; i < count; i++) {
        struct hc_py *key = hc_contents_at(&outlined->contents, i).key;
        add(work->text, i ? "," : "[");
        if (!key || !hc_add_literal(work->text, key, work->allowance))
            add_quoted_name(work, i);
    }
    for (size_t i = 0; i < count; i++) {
        if (outlined->items[i].is_unnamed)
            hc_text_printf(work->text, "%s%zu", n_unnamed++ ? "," : "],\"unnamed\":[", i);
    }
    add(work->text, "]");
}

static void describe_keys(struct writing *work)
{
    const struct hc_outlined *outlined = work->outlined;
    bool are_names = are_keys_names(outlined);
    if (!outlined->contents.count || (are_names && !outlined->has_dotted_keys && are_tensors_first(outlined)))
        return;
    if (are_names && is_depth_first(outlined)) {
        begin_member(work->text, "dotted");
        add(work->text, "true");
    } else {
        add_keys(work);
    }
}

/* ---- The whole ---- */

/* The member `kinds` or `values`. */
static void describe_items(struct writing *work, bool are_literals)
{
    const struct hc_outlined *outlined = work->outlined;
    struct hc_text *text = work->text;
    size_t n_described = 0;
    for (size_t i = 0; i < outlined->contents.count; i++) {
        const struct hc_outlined_item *item = &outlined->items[i];
        if (are_literals ? !is_literal(item) : !item->entry || (item->is_torch && !item->strides))
            continue;
        size_t start = text->length;
        if (!n_described)
            begin_member(text, are_literals ? "values" : "kinds");
        add(text, n_described ? "," : "{");
        add_quoted_name(work, i);
        add(text, ":");
        struct hc_py *value = hc_contents_at(&outlined->contents, i).value;
        if (are_literals ? hc_add_literal(text, value, work->allowance) : add_kind(work, item, value))
            n_described++;
        else
            text->length = start;
    }
    add(text, n_described ? "}" : "");
}

/* NULL for a defaultdict's factory that an outline cannot name. Protocol 2 has Python 2's names for two of
 * them. */
static const char *factory_of(const struct hc_py *defaultdict)
{
    static const char *const names[][2] = {{"list"}, {"dict"},  {"set"},         {"tuple"},
                                           {"bool"}, {"float"}, {"int", "long"}, {"str", "unicode"}};
    const char *name = hc_builtin_name(hc_py_name(hc_py_argument(defaultdict, 0)));
    for (size_t i = 0; i < HC_COUNT(names); i++) {
        if (!strcmp(name, names[i][0]) || (names[i][1] && !strcmp(name, names[i][1])))
            return names[i][0];
    }
    return NULL;
}

static void describe_type(struct hc_text *text, const struct hc_outlined *outlined)
{
    const char *type = outlined->container ? outlined->contents.type : "value";
    bool is_default_dict = !strcmp(type, "defaultdict");
    const char *factory = is_default_dict ? factory_of(outlined->container) : NULL;
    if (!strcmp(type, "dict") || (is_default_dict && !factory && hc_py_argument(outlined->container, 0)))
        return;
    hc_text_printf(text, "{\"type\":\"%s\"", type);
    if (factory)
        hc_text_printf(text, ",\"factory\":\"%s\"", factory);
    if (!outlined->contents.is_mapping && outlined->contents.count)
        hc_text_printf(text, ",\"length\":%zu", outlined->contents.count);
}

static void describe_attributes(struct writing *work)
{
    const struct hc_outlined *outlined = work->outlined;
    struct hc_py *metadata = hc_py_attribute(outlined->container, "_metadata");
    size_t start = work->text->length;
    if (metadata && strcmp(outlined->contents.type, "dict") != 0) {
        begin_member(work->text, "_metadata");
        if (!hc_add_literal(work->text, metadata, work->allowance))
            work->text->length = start;
    }
    if (outlined->shared) {
        begin_member(work->text, "shared");
        hc_text_printf(work->text, "%zu", outlined->shared);
    }
}

void hc_write_outline(struct hc_text *text, const struct hc_outlined *outlined, uint64_t *allowance)
{
    struct writing work = {text, outlined, allowance};
    for (size_t i = 0; !work.is_torch && i < outlined->contents.count; i++)
        work.is_torch = outlined->items[i].is_torch;
    hc_text_clear(text);
    describe_type(text, outlined);
    if (work.is_torch) {
        begin_member(text, "arrays");
        add(text, "\"torch\"");
    }
    if (outlined->container && outlined->contents.is_mapping)
        describe_keys(&work);
    describe_items(&work, false);
    describe_items(&work, true);
    describe_attributes(&work);
    add(text, text->length ? "}" : "");
    text->failed |= work.name.failed;
    hc_text_free(&work.name);
}
