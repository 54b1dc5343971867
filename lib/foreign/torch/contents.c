#include "foreign/torch/contents.h"

#include <string.h>

struct hc_contents hc_pairs_of(struct hc_py *holder)
{
    return (struct hc_contents){"dict", holder, true, holder->count >> holder->has_pairs};
}

static const char *type_of_collection(const struct hc_py *value)
{
    if (value->kind == HC_PY_LIST)
        return "list";
    if (value->kind == HC_PY_SET)
        return value->is_frozen ? "frozenset" : "set";
    const char *builtin = hc_builtin_name(hc_py_maker(value));
    return *builtin ? builtin : "tuple";
}

static bool find_mapping(struct hc_py *object, struct hc_contents *contents)
{
    const char *maker = hc_py_maker(object);
    struct hc_py *given = hc_py_argument(object, 0);
    bool is_namespace = !strcmp(maker, "argparse.Namespace") || !strcmp(maker, "optparse.Values");
    if (is_namespace)
        given = object->state;
    else if (!strcmp(maker, "collections.defaultdict"))
        given = NULL;
    else if (strcmp(maker, "collections.OrderedDict") != 0 && strcmp(maker, "collections.Counter") != 0)
        return false;
    bool has_given = given && (given->kind == HC_PY_DICT || hc_py_is_sequence(given));
    *contents = hc_pairs_of(has_given && !object->count ? given : object);
    contents->type = is_namespace ? "dict" : strchr(maker, '.') + 1;
    return true;
}

bool hc_contents_of(struct hc_py *value, struct hc_contents *contents)
{
    struct hc_py *collection = hc_py_collection(value);
    if (collection)
        *contents = (struct hc_contents){type_of_collection(value), collection, false, collection->count};
    else if (hc_py_is(value, HC_PY_DICT))
        *contents = hc_pairs_of(value);
    else
        return hc_py_is(value, HC_PY_OBJECT) && find_mapping(value, contents);
    return true;
}

struct hc_py_item hc_contents_at(const struct hc_contents *contents, size_t position)
{
    struct hc_py **items = contents->holder->items;
    if (contents->holder->has_pairs)
        return (struct hc_py_item){items[2 * position], items[2 * position + 1]};
    struct hc_py *item = items[position];
    return contents->is_mapping && hc_py_at(item, 1) ? (struct hc_py_item){item->items[0], item->items[1]}
                                                     : (struct hc_py_item){NULL, item};
}
