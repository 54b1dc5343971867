#include "catalog/subject.h"

#include "base/path.h"
#include "catalog/dotted.h"
#include "catalog/lookup.h"

#include <string.h>

/* The metadata's name is within the limit, so any part of it fits. */
static const char *copy_until(const char *name, const char *end, struct hc_name *copy)
{
    memcpy(copy->text, name, (size_t)(end - name));
    copy->text[end - name] = '\0';
    return copy->text;
}

bool hc_is_python_hint(const char *name)
{
    return !strcmp(name, HC_OUTLINE) || hc_ends_with(name, "/" HC_OUTLINE) ||
           hc_ends_with(name, HC_BYTES_SUFFIX);
}

const h5ckpt_entry *hc_tensor_of_metadata(const h5ckpt_node *node, const char *name)
{
    bool has_suffix = hc_ends_with(name, HC_QUANTIZATION_SUFFIX) || hc_ends_with(name, HC_BYTES_SUFFIX);
    /* Either the attribute's name or the tensor's may have a slash of its own. */
    const char *ends[] = {strchr(name, '/'), strrchr(name, '/'), has_suffix ? strrchr(name, '.') : NULL};
    const h5ckpt_entry *entry = NULL;
    struct hc_name tensor;
    for (size_t i = 0; !entry && i < HC_COUNT(ends); i++)
        entry = ends[i] ? hc_find_entry(node, copy_until(name, ends[i], &tensor), SIZE_MAX) : NULL;
    return entry;
}

/* A flat format has split the names at their dots, but not the path in the metadata's name. */
bool hc_find_subject(const h5ckpt_node *root, const char *name, struct hc_subject *subject)
{
    *subject = (struct hc_subject){root};
    struct hc_name step;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        struct hc_alike tensors = {0}, nodes = {.wants_nodes = true};
        if (!hc_find_dotted(subject->node, copy_until(name, slash, &step), &tensors) ||
            !hc_unescape((struct hc_segment){name, (size_t)(slash - name)}, &step) ||
            !hc_find_dotted(subject->node, step.text, &nodes))
            return false;
        const h5ckpt_entry *entry = hc_only_alike(&tensors);
        if (entry) {
            *subject = (struct hc_subject){entry->node, entry};
            return true;
        }
        if (!hc_only_alike(&nodes))
            break;
        subject->node = hc_only_alike(&nodes);
    }
    subject->entry = hc_tensor_of_metadata(subject->node, name);
    return true;
}
