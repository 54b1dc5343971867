/* Python's containers, which a pickle spells in several ways, as a type and a list of items. */
#ifndef HC_FOREIGN_TORCH_CONTENTS_H
#define HC_FOREIGN_TORCH_CONTENTS_H

#include "foreign/container/python.h"

struct hc_contents {
    const char *type;     /* as an outline names it */
    struct hc_py *holder; /* of the items; it may be an empty object */
    bool is_mapping;      /* a holder without pairs then lists [key, value], as Python 2's OrderedDict does */
    size_t count;
};

struct hc_py_item {
    struct hc_py *key; /* NULL in a list, tuple or set */
    struct hc_py *value;
};

/* False unless the value, which may be NULL, is a container of a type that we know. */
bool hc_contents_of(struct hc_py *value, struct hc_contents *contents);
/* The contents of any value that the pickle has put key-value pairs into, whatever its class. */
struct hc_contents hc_pairs_of(struct hc_py *holder);
struct hc_py_item hc_contents_at(const struct hc_contents *contents, size_t position);

#endif
