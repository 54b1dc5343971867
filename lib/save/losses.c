#include "save/losses.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "foreign/gguf/blocks.h"
#include "registry/replace.h"
#include "restore/findings.h"

#include <string.h>

/* False if the item was seen before. A lack of memory comes out in the report's verdict. */
static bool is_new(struct hc_losses *losses, const void *owner, const char *name)
{
    const void *key[] = {owner, name};
    if (hc_map_find(&losses->seen, key, sizeof key, NULL))
        return false;
    losses->report->out_of_memory |= !hc_map_add(&losses->seen, key, sizeof key, 0);
    return true;
}

/* A loss that `message` describes in full. `entry` may be NULL. */
static void note(struct hc_losses *losses, uint32_t accepting_flags, const h5ckpt_entry *entry,
                 const char *message)
{
    struct hc_finding finding = {H5CKPT_ERR_UNSUPPORTED, losses->flags & accepting_flags,
                                 entry ? entry->node->id : (h5ckpt_id)-1};
    hc_report_tensor(losses->report, finding, entry, "%s%s", finding.tolerated ? "left out: " : "", message);
}

static uint32_t flags_that_accept(const h5ckpt_entry *unreadable)
{
    return H5CKPT_CONVERT_SALVAGE |
           (unreadable->problem->status == H5CKPT_ERR_CHECKSUM ? 0 : H5CKPT_CONVERT_LOSSY) |
           (unreadable->dtype ? 0 : H5CKPT_CONVERT_SKIP_UNSUPPORTED | H5CKPT_CONVERT_SKIP_IN_COPY);
}

static bool is_mismatch(h5ckpt_status status)
{
    return status == H5CKPT_ERR_MISSING || status == H5CKPT_ERR_SHAPE || status == H5CKPT_ERR_DTYPE ||
           status == H5CKPT_ERR_ALIAS;
}

static void note_unreadable(struct hc_losses *losses, const h5ckpt_entry *entry, bool is_accepted)
{
    struct hc_finding finding = {is_accepted && !entry->dtype ? H5CKPT_ERR_UNSUPPORTED
                                                              : entry->problem->status,
                                 is_accepted, entry->node->id};
    struct hc_text key = {0};
    (is_accepted ? hc_text_add_key : hc_text_add_short_key)(&key, entry);
    hc_report_tensor(losses->report, finding, entry, "%s%s: %s", is_accepted ? "left out " : "",
                     hc_text_string(&key), entry->problem->message);
    losses->report->out_of_memory |= key.failed;
    hc_text_free(&key);
    if (!losses->unreadable.problem)
        losses->unreadable = *entry;
}

/* Turns a writer's refusal of an item into a loss. Takes over `error`. */
static h5ckpt_status heed_writer(struct hc_losses *losses, h5ckpt_status status, h5ckpt_error *error,
                                 bool is_unnoted, const h5ckpt_entry *entry, h5ckpt_error **err)
{
    bool is_refusal = status == H5CKPT_ERR_UNSUPPORTED || status == H5CKPT_ERR_LIMIT;
    if (is_refusal && is_unnoted)
        note(losses, H5CKPT_CONVERT_LOSSY, entry, h5ckpt_error_message(error));
    return hc_error_unless(is_refusal, status, error, err);
}

static h5ckpt_status filter_tensor(void *context, const h5ckpt_entry *source, h5ckpt_dtype stored,
                                   bool *passes, h5ckpt_error **err)
{
    struct hc_losses *losses = context;
    h5ckpt_entry copy = *source, *entry = &copy;
    if (hc_damage_of(losses->damage, source))
        copy.problem = hc_damage_of(losses->damage, source);
    if (entry->problem && is_mismatch(entry->problem->status)) {
        *passes = false;
        if (is_new(losses, source, NULL))
            hc_report_tensor(losses->mismatches,
                             (struct hc_finding){entry->problem->status, false, entry->node->id}, entry,
                             "%s: %s", hc_key_label(entry).text, entry->problem->message);
        return H5CKPT_OK;
    }
    if (entry->problem) {
        bool is_accepted = losses->flags & flags_that_accept(entry);
        /* Damage is no loss but an error, which the selection raises. */
        *passes = !is_accepted && entry->problem->status == H5CKPT_ERR_CHECKSUM;
        if (!*passes && is_new(losses, source, NULL))
            note_unreadable(losses, entry, is_accepted);
        return H5CKPT_OK;
    }
    const struct hc_writer *writer = losses->save->plan->writer;
    if (!writer->check_tensor)
        return H5CKPT_OK;
    copy.source = source;
    copy.dtype = stored;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = writer->check_tensor(&losses->save->source, &copy, &error);
    *passes = !status;
    return heed_writer(losses, status, error, status && is_new(losses, source, NULL), source, err);
}

static h5ckpt_status filter_name(void *context, const h5ckpt_node *node, const char *name,
                                 const h5ckpt_entry *source, bool *passes, h5ckpt_error **err)
{
    struct hc_losses *losses = context;
    const struct hc_writer *writer = losses->save->plan->writer;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = writer->check_name ? writer->check_name(node, name, &error) : H5CKPT_OK;
    *passes = !status;
    if (status)
        hc_error_append(&error, source ? "; rename the tensor to keep it"
                                       : "; rename the node to keep what it holds");
    return heed_writer(losses, status, error, true, source, err);
}

/* Python's hints, the PyTorch reader's mark, and the GGUF reader's note on values that it has decoded. They
 * are told by their content, since the input may be a conversion of such a file. */
static bool is_made_up(const h5ckpt_node *node, struct hc_item item)
{
    if (hc_is_python_hint(item.name))
        return true;
    if (!strcmp(item.name, "format"))
        return !node->parent && !strcmp(item.value, "pt");
    struct hc_subject subject;
    return hc_ends_with(item.name, HC_QUANTIZATION_SUFFIX) && hc_is_ggml_type_name(item.value) &&
           hc_find_subject(node, item.name, &subject) && subject.entry && subject.entry->dtype != H5CKPT_U8;
}

static h5ckpt_status filter_metadata(void *context, const h5ckpt_node *source, struct hc_item item,
                                     bool collides, bool *passes, h5ckpt_error **err)
{
    struct hc_losses *losses = context;
    const struct hc_writer *writer = losses->save->plan->writer;
    const char *fault = collides                 ? "would share its name with a different text"
                        : writer->metadata_fault ? writer->metadata_fault(item)
                                                 : NULL;
    *passes = !fault;
    if (!fault || is_made_up(source, item) || !is_new(losses, source, item.name))
        return H5CKPT_OK;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_refuse_metadata(source, item, fault, &error);
    return heed_writer(losses, status, error, true, NULL, err);
}

static void note_unlisted(void *context, const struct hc_problem *problem)
{
    struct hc_losses *losses = context;
    if (is_new(losses, NULL, problem->message))
        note(losses, H5CKPT_CONVERT_LOSSY | H5CKPT_CONVERT_SALVAGE, NULL, problem->message);
    if (!losses->unreadable.problem)
        losses->unreadable = (h5ckpt_entry){
            .name = "some data", .node = hc_catalog_root(&losses->file->catalog), .problem = problem};
}

h5ckpt_status hc_losses_begin(struct hc_losses *losses, const struct hc_save *save, h5ckpt_error **err)
{
    losses->save = save;
    losses->filter = (struct hc_item_filter){
        losses, filter_tensor, filter_metadata, losses->file->left_out, note_unlisted, filter_name};
    losses->report = hc_array(1, sizeof *losses->report);
    losses->mismatches = hc_array(1, sizeof *losses->mismatches);
    if (!losses->report || !losses->mismatches)
        return hc_nomem(err);
    losses->mismatches->hint = "--exclude (in C, a filter) leaves a tensor out";
    losses->report->hint = "--exclude or --lossy accepts a loss (in C, a filter or H5CKPT_CONVERT_LOSSY)";
    return H5CKPT_OK;
}

/* These conversions leave out what they cannot read, but only from a copy. */
static bool must_spare_input(uint32_t flags)
{
    uint32_t in_place = H5CKPT_CONVERT_LOSSY | H5CKPT_CONVERT_SKIP_UNSUPPORTED;
    return flags & H5CKPT_CONVERT_SALVAGE ||
           (flags & (H5CKPT_CONVERT_SKIP_IN_COPY | H5CKPT_CONVERT_SAME_LAYOUT) && !(flags & in_place));
}

h5ckpt_status hc_losses_judge(const struct hc_losses *losses, struct hc_publication *publication,
                              h5ckpt_error **err)
{
    struct hc_headline headline = {losses->file->path, "the inputs disagree",    "mismatch",
                                   "mismatches",       " (nothing was written)", .lists_all = true};
    h5ckpt_status status = hc_report_verdict(losses->mismatches, headline, err);
    if (!status && losses->unreadable.problem && must_spare_input(losses->flags))
        status = hc_spare_input(publication, losses->file, &losses->unreadable, err);
    headline.outcome = "cannot keep everything";
    headline.singular = "loss";
    headline.plural = "losses";
    return status ? status : hc_report_verdict(losses->report, headline, err);
}

void hc_losses_free(struct hc_losses *losses)
{
    h5ckpt_report_free(losses->report);
    h5ckpt_report_free(losses->mismatches);
    hc_map_free(&losses->seen);
}
