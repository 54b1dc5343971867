#include "foreign/container/python.h"

#include "base/memory.h"

#include <string.h>

bool hc_py_is(const struct hc_py *value, enum hc_py_kind kind)
{
    return value && value->kind == kind;
}

bool hc_py_is_sequence(const struct hc_py *value)
{
    return hc_py_is(value, HC_PY_TUPLE) || hc_py_is(value, HC_PY_LIST);
}

struct hc_py *hc_py_at(const struct hc_py *sequence, size_t position)
{
    return hc_py_is_sequence(sequence) && position < sequence->count ? sequence->items[position] : NULL;
}

struct hc_py *hc_py_argument(const struct hc_py *object, size_t position)
{
    bool has_arguments = hc_py_is(object, HC_PY_OBJECT) || hc_py_is(object, HC_PY_PERSISTENT);
    return has_arguments ? hc_py_at(object->arguments, position) : NULL;
}

/* An object that is shared is asked again for each path to it, so a look-up must not cost what the pickle
 * holds. The names that we know come from classes with far fewer attributes. */
enum { MOST_KEYS_SEARCHED = 64 };

struct hc_py *hc_py_get(const struct hc_py *dict, const char *key)
{
    for (size_t i = 0; dict && dict->has_pairs && i < dict->count && i / 2 < MOST_KEYS_SEARCHED; i += 2) {
        const char *name = hc_py_string(dict->items[i]);
        if (name && !strcmp(name, key))
            return dict->items[i + 1];
    }
    return NULL;
}

struct hc_py *hc_py_attribute(const struct hc_py *object, const char *name)
{
    return hc_py_is(object, HC_PY_OBJECT) ? hc_py_get(object->state, name) : NULL;
}

const char *hc_py_string(const struct hc_py *value)
{
    return hc_py_is(value, HC_PY_STR) && !value->has_nul ? value->text : NULL;
}

const char *hc_py_name(const struct hc_py *global)
{
    return hc_py_is(global, HC_PY_GLOBAL) ? global->text : "";
}

const char *hc_py_maker(const struct hc_py *object)
{
    return hc_py_is(object, HC_PY_OBJECT) ? hc_py_name(object->callable) : "";
}

const char *hc_builtin_name(const char *global)
{
    static const char *const modules[] = {"builtins.", "__builtin__."};
    for (size_t i = 0; i < HC_COUNT(modules); i++) {
        if (!strncmp(global, modules[i], strlen(modules[i])))
            return global + strlen(modules[i]);
    }
    return "";
}

bool hc_py_count(const struct hc_py *value, uint64_t *count)
{
    bool is_count = hc_py_is(value, HC_PY_INT) && value->integer >= 0;
    *count = is_count ? (uint64_t)value->integer : 0;
    return is_count;
}

struct hc_py *hc_py_sequence(struct hc_py *value)
{
    value = strcmp(hc_py_maker(value), "torch.Size") != 0 ? value : hc_py_argument(value, 0);
    return hc_py_is_sequence(value) ? value : NULL;
}

struct hc_py *hc_py_collection(struct hc_py *value)
{
    /* Before protocol 4, a set is a call that takes a list. */
    const char *builtin = hc_builtin_name(hc_py_maker(value));
    if (!strcmp(builtin, "set") || !strcmp(builtin, "frozenset"))
        return hc_py_sequence(hc_py_argument(value, 0));
    return hc_py_is(value, HC_PY_SET) ? value : hc_py_sequence(value);
}

bool hc_py_shape(struct hc_py *value, size_t *rank, uint64_t *shape)
{
    value = hc_py_sequence(value);
    bool is_shape = value && value->count <= H5CKPT_MAX_RANK;
    *rank = is_shape ? value->count : 0;
    for (size_t axis = 0; is_shape && axis < *rank; axis++)
        is_shape = hc_py_count(value->items[axis], &shape[axis]);
    return is_shape;
}
