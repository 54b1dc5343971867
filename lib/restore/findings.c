#include "restore/findings.h"

#include "base/dtype.h"
#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"
#include "catalog/variable.h"
#include "restore/footprint.h"

#include <stdio.h>
#include <string.h>

/* Finding a nearest name takes a pass over a node, which a million findings cannot each afford. */
enum { NAMES_SHOWN = 8, FINDINGS_WITH_NEAREST = 64 };

void hc_report_tensor(h5ckpt_report *report, struct hc_finding finding, const h5ckpt_entry *entry,
                      const char *format, ...)
{
    struct hc_text key = {0}, message = {0};
    hc_text_add_key(&key, entry);
    va_list arguments;
    va_start(arguments, format);
    hc_text_vprintf(&message, format, arguments);
    va_end(arguments);
    report->out_of_memory |= key.failed || message.failed;
    finding.key = key.data;
    hc_report_add(report, finding, "%s", hc_text_string(&message));
    hc_text_free(&key);
    hc_text_free(&message);
}

static void report_difference(h5ckpt_report *report, struct hc_pair pair, struct hc_finding finding,
                              const char *advice)
{
    struct hc_label key = hc_key_label(pair.bound);
    bool show_key =
        strcmp(key.text, hc_key_label(pair.saved).text) != 0 && strcmp(key.text, pair.saved->name) != 0;
    hc_report_tensor(report, finding, pair.bound,
                     "node %" PRIu32 " (%s): %.200s is %s in the target%s%s%s, %s in the checkpoint%s",
                     pair.saved->node->id, hc_node_label(pair.saved->node).text, pair.saved->name,
                     finding.expected, show_key ? " (" : "", show_key ? key.text : "", show_key ? ")" : "",
                     finding.found, advice);
}

static bool compare_types(h5ckpt_report *report, struct hc_pair pair, uint32_t flags)
{
    const h5ckpt_entry *bound = pair.bound, *saved = pair.saved;
    struct hc_finding finding = {.tolerated = flags & H5CKPT_SKIP_MISMATCHED, .node = saved->node->id};
    bool castable = hc_can_cast(saved->dtype, bound->dtype);
    if (!hc_shape_equal(bound->rank, bound->shape, saved->rank, saved->shape))
        finding.status = H5CKPT_ERR_SHAPE;
    else if (bound->dtype != saved->dtype && !(castable && flags & H5CKPT_ALLOW_CAST))
        finding.status = H5CKPT_ERR_DTYPE;
    if (finding.status) {
        struct hc_label expected = hc_entry_type_label(bound), found = hc_entry_type_label(saved);
        finding.expected = expected.text;
        finding.found = found.text;
        const char *advice = flags & HC_READS_ONE
                                 ? " (h5ckpt_read_tensor converts it, with H5CKPT_ALLOW_CAST)"
                                 : " (H5CKPT_ALLOW_CAST converts it)";
        report_difference(report, pair, finding,
                          finding.status == H5CKPT_ERR_DTYPE && castable ? advice : "");
    } else if (flags & H5CKPT_SAME_KIND && (bound->flags ^ saved->flags) & HC_SHARDED &&
               bound->dtype != H5CKPT_STRING) {
        finding.status = H5CKPT_ERR_STORAGE_KIND;
        finding.expected = bound->flags & HC_SHARDED ? "sharded" : "whole";
        finding.found = saved->flags & HC_SHARDED ? "sharded" : "whole";
        report_difference(report, pair, finding, "");
    }
    return !finding.status;
}

static h5ckpt_status check_writable(const h5ckpt_entry *bound, h5ckpt_error **err)
{
    for (const struct hc_piece *piece = bound->pieces; piece < bound->pieces + bound->n_pieces; piece++) {
        if (!piece->size || piece->view->contiguous)
            continue;
        if (!piece->view->data && !piece->view->device && !piece->view->set)
            return hc_fail(err, H5CKPT_ERR_INVALID, "the binding has no set callback, and is not read-only");
        enum hc_overlap overlap = hc_elements_overlap(hc_window_of(bound, piece));
        if (overlap == HC_OVERLAP_NO_MEMORY)
            return hc_nomem(err);
        if (overlap == HC_OVERLAP)
            return hc_fail(err, H5CKPT_ERR_ALIAS, "its strides put several elements in the same memory");
    }
    return hc_check_tiling(bound, bound->rank, bound->shape, HC_DISJOINT, err);
}

bool hc_compare(h5ckpt_report *report, struct hc_pair pair, uint32_t flags)
{
    const struct hc_problem *problem = pair.saved->problem;
    struct hc_finding finding = {.node = pair.saved->node->id};
    if (problem) {
        finding.status = problem->status;
        finding.tolerated = flags & H5CKPT_SKIP_MISMATCHED && problem->status == H5CKPT_ERR_UNSUPPORTED;
        hc_report_tensor(report, finding, pair.bound, "%s in the checkpoint: %s",
                         hc_key_label(pair.saved).text, problem->message);
        return false;
    }
    if (!compare_types(report, pair, flags))
        return false;
    h5ckpt_error *error = NULL;
    finding.status = check_writable(pair.bound, &error);
    if (finding.status)
        hc_report_tensor(report, finding, pair.bound, "%s in the target: %s", hc_key_label(pair.bound).text,
                         h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    return !finding.status;
}

void hc_report_missing(h5ckpt_report *report, const h5ckpt_entry *bound, const h5ckpt_node *saved_node,
                       bool tolerated)
{
    const struct hc_item *nearest = NULL;
    if (saved_node && report->findings.count < FINDINGS_WITH_NEAREST) {
        size_t distance = SIZE_MAX;
        nearest = hc_names_nearest(&saved_node->entries, bound->name, &distance);
        const struct hc_item *child = hc_names_nearest(&saved_node->children, bound->name, &distance);
        nearest = child && hc_is_variable(child->value) ? child : nearest;
    }
    struct hc_label type = hc_entry_type_label(bound), where = {""};
    if (nearest)
        snprintf(where.text, sizeof where.text, "; the nearest name in node %" PRIu32 " (%.400s) is '%.200s'",
                 saved_node->id, hc_node_label(saved_node).text, nearest->name);
    hc_report_tensor(
        report,
        (struct hc_finding){H5CKPT_ERR_MISSING, tolerated, h5ckpt_node_id(saved_node), .expected = type.text},
        bound, "missing %s: the target has %s%s, the checkpoint nothing%s", hc_key_label(bound).text,
        bound->flags & HC_SHARDED ? "sharded " : "", type.text, where.text);
}

void hc_report_unused(h5ckpt_report *report, const h5ckpt_entry *saved, bool tolerated)
{
    struct hc_label type = hc_entry_type_label(saved);
    hc_report_tensor(report,
                     (struct hc_finding){H5CKPT_ERR_UNUSED, tolerated, saved->node->id, .found = type.text},
                     saved, "unused %s: the checkpoint has %s in node %" PRIu32 ", the target nothing",
                     hc_key_label(saved).text, type.text, saved->node->id);
}

struct name_list {
    struct hc_text names;
    size_t count;
    char count_text[24];
};

static void list_name(struct name_list *list, const char *name)
{
    if (list->count++ < NAMES_SHOWN)
        hc_text_printf(&list->names, "%s%.80s", list->count > 1 ? ", " : " (", name);
}

static void close_list(h5ckpt_report *report, struct name_list *list)
{
    if (list->count)
        hc_text_printf(&list->names, "%s)", list->count > NAMES_SHOWN ? ", ..." : "");
    snprintf(list->count_text, sizeof list->count_text, "%zu", list->count);
    report->out_of_memory |= list->names.failed;
}

bool hc_report_counts(h5ckpt_report *report, const h5ckpt_node *node, const h5ckpt_node *saved,
                      bool variables)
{
    struct name_list ours = {0}, theirs = {0};
    for (size_t i = 0; i < node->entries.count; i++)
        list_name(&ours, node->entries.items[i].name);
    for (struct hc_value_cursor values = {saved, node, variables}; hc_next_value(&values);)
        list_name(&theirs, values.name);
    close_list(report, &ours);
    close_list(report, &theirs);
    struct hc_text path = {0};
    hc_text_add_path(&path, saved);
    report->out_of_memory |= path.failed;
    struct hc_finding finding = {theirs.count ? H5CKPT_ERR_TENSOR_COUNT : H5CKPT_ERR_NO_TENSORS,
                                 false,
                                 saved->id,
                                 path.data,
                                 ours.count_text,
                                 theirs.count_text};
    if (ours.count != theirs.count)
        hc_report_add(report, finding,
                      "node %" PRIu32 " (%s): target%s%s has %zu tensor%s%s, checkpoint has %s%s", saved->id,
                      hc_node_label(saved).text, theirs.count ? "" : " at ",
                      theirs.count ? "" : hc_node_label(node).text, ours.count, ours.count == 1 ? "" : "s",
                      hc_text_string(&ours.names), theirs.count ? theirs.count_text : "no tensors there",
                      hc_text_string(&theirs.names));
    hc_text_free(&path);
    hc_text_free(&ours.names);
    hc_text_free(&theirs.names);
    return ours.count != theirs.count;
}
