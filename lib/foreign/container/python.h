/* The values that a pickle describes. */
#ifndef HC_FOREIGN_CONTAINER_PYTHON_H
#define HC_FOREIGN_CONTAINER_PYTHON_H

#include "h5ckpt.h"

enum hc_py_kind {
    HC_PY_NONE,
    HC_PY_BOOL,
    HC_PY_INT,
    HC_PY_UINT,    /* from 2^63 to 2^64 - 1; `integer` has its bits */
    HC_PY_BIG_INT, /* beyond those; its text is its hexadecimal, as "-0x1f" */
    HC_PY_FLOAT,
    HC_PY_STR,
    HC_PY_BYTES,
    HC_PY_GLOBAL, /* a class or function; its text is "module.name" */
    HC_PY_TUPLE,
    HC_PY_LIST,
    HC_PY_SET,
    HC_PY_DICT,
    HC_PY_OBJECT,    /* what a call gives */
    HC_PY_PERSISTENT /* something that is stored outside the pickle; `arguments` is its id */
};

/* Values may be shared, and may contain themselves. */
struct hc_py {
    enum hc_py_kind kind;
    bool has_pairs : 1;   /* `items` are keys and values in turn */
    bool has_nul : 1;     /* in its text */
    bool is_frozen : 1;   /* a set that is a frozenset */
    bool is_recalled : 1; /* the pickle mentions it more than once */
    bool is_open : 1;     /* scratch, for the code that walks the values */
    union {
        int64_t integer; /* or bool */
        double real;
        struct {
            const char *text; /* followed by a NUL */
            size_t length;
        };
        struct {
            struct hc_py **items; /* also those that were put into an object */
            size_t count, capacity;
            struct hc_py *callable, *arguments, *state; /* each may be NULL, unless the kind needs it */
        };
    };
};

/* These take NULL, and give NULL or false for any value of another kind, so that they can be chained. */

bool hc_py_is(const struct hc_py *value, enum hc_py_kind kind);
bool hc_py_is_sequence(const struct hc_py *value);
struct hc_py *hc_py_at(const struct hc_py *sequence, size_t position);
struct hc_py *hc_py_argument(const struct hc_py *object, size_t position);
/* The value under a str key, in a dict or an object that has been given items. */
struct hc_py *hc_py_get(const struct hc_py *dict, const char *key);
struct hc_py *hc_py_attribute(const struct hc_py *object, const char *name);
/* The text of a str without a NUL. */
const char *hc_py_string(const struct hc_py *value);
/* A global's name, and that of the global that made an object; "" for anything else. */
const char *hc_py_name(const struct hc_py *global);
const char *hc_py_maker(const struct hc_py *object);
/* "list" for the global "builtins.list" or Python 2's "__builtin__.list"; "" for another module's. */
const char *hc_builtin_name(const char *global);
/* An int from 0 up. */
bool hc_py_count(const struct hc_py *value, uint64_t *count);
/* The sequence itself, or the tuple of a torch.Size. */
struct hc_py *hc_py_sequence(struct hc_py *value);
/* As hc_py_sequence, or the items of a set, in the order in which they were saved. */
struct hc_py *hc_py_collection(struct hc_py *value);
/* A sequence of counts, at most H5CKPT_MAX_RANK. */
bool hc_py_shape(struct hc_py *value, size_t *rank, uint64_t *shape);

#endif
