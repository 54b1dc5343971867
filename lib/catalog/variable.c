#include "catalog/variable.h"

#include "base/path.h"

#include <string.h>

bool hc_is_variable(const h5ckpt_node *node)
{
    return node->entries.count == 1 && !strcmp(node->entries.items[0].name, HC_VARIABLE_VALUE);
}

static h5ckpt_entry *value_of(const h5ckpt_node *node)
{
    return hc_is_variable(node) ? node->entries.items[0].value : NULL;
}

h5ckpt_entry *hc_find_value(const h5ckpt_node *node, const char *name, size_t hint)
{
    const struct hc_item *own = hc_names_find(&node->catalog->store, &node->entries, name, hint);
    if (own)
        return own->value;
    const struct hc_item *child = hc_names_find(&node->catalog->store, &node->children, name, hint);
    return child ? value_of(child->value) : NULL;
}

const h5ckpt_entry *hc_next_value(struct hc_value_cursor *values)
{
    const struct hc_names *own = &values->saved->entries, *children = &values->saved->children;
    if (values->position < own->count) {
        values->name = own->items[values->position].name;
        return own->items[values->position++].value;
    }
    const h5ckpt_node *target = values->target;
    while (values->with_variables && values->position - own->count < children->count) {
        struct hc_item child = children->items[values->position++ - own->count];
        values->name = child.name;
        if (hc_is_variable(child.value) &&
            !hc_names_find(&target->catalog->store, &target->children, child.name, SIZE_MAX))
            return value_of(child.value);
    }
    return NULL;
}

bool hc_is_named_by_node(const h5ckpt_entry *entry)
{
    const h5ckpt_entry *source = entry->source;
    const char *spelled = source->node->catalog->kind == HC_OF_FILE ? source->source_key : NULL;
    bool was_flat = spelled && !strstr(spelled, HC_ATTRIBUTES "/");
    return hc_is_variable(entry->node) && !was_flat;
}
