#include "save/damage.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "restore/deliver.h"
#include "save/source.h"

#include <string.h>

static h5ckpt_status note_known(struct hc_damage *damage, bool verify, h5ckpt_error **err)
{
    static const struct hc_problem unverifiable = {H5CKPT_ERR_CHECKSUM, "it has lost its checksums"};
    damage->problems =
        hc_arena_array(&damage->arena, damage->catalog->entries.count, sizeof *damage->problems);
    for (size_t i = 0; damage->problems && i < damage->catalog->entries.count; i++) {
        const h5ckpt_entry *entry = damage->catalog->entries.items[i];
        bool is_unverifiable = verify && !entry->problem && hc_entry_check_verifiable(entry, NULL);
        damage->problems[i] = is_unverifiable ? &unverifiable : entry->problem;
    }
    return damage->problems ? H5CKPT_OK : hc_nomem(err);
}

/* Tensors are read one by one, since a read that spans several cannot tell which of them made it fail. */
static h5ckpt_status try_reading(struct hc_damage *damage, const h5ckpt_file *file, const h5ckpt_entry *entry,
                                 const struct hc_read_options *options, h5ckpt_error **err)
{
    struct hc_delivery check = hc_check_of(entry);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_transfer_read(file, &check, 1, options, &error);
    if (!hc_is_lost(status, error)) {
        hc_error_move(err, error);
        return status;
    }
    /* Whoever reports a problem puts the key before it. */
    const char *message = h5ckpt_error_message(error);
    struct hc_label key = hc_key_label(entry);
    size_t length = strlen(key.text);
    if (!strncmp(message, key.text, length) && !strncmp(message + length, ": ", 2))
        message += length + 2;
    struct hc_problem problem = {H5CKPT_ERR_CHECKSUM, hc_arena_string(&damage->arena, message)};
    h5ckpt_error_free(error);
    damage->problems[entry->index] = hc_arena_copy(&damage->arena, &problem, 1, sizeof problem);
    return problem.message && damage->problems[entry->index] ? H5CKPT_OK : hc_nomem(err);
}

static bool needs_reading(const struct hc_damage *damage, const h5ckpt_entry *selected)
{
    return !selected->same_as && selected->source->node->catalog == damage->catalog;
}

static h5ckpt_status read_selected(struct hc_damage *damage, const struct hc_save_request *request,
                                   const struct hc_catalog *selection, bool verify, h5ckpt_error **err)
{
    struct hc_progress progress = hc_progress_of_save(request->options);
    for (size_t i = 0; i < selection->entries.count; i++) {
        if (needs_reading(damage, selection->entries.items[i]))
            progress.total += selection->entries.items[i]->source->size;
    }
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < selection->entries.count; i++) {
        if (needs_reading(damage, selection->entries.items[i]))
            status = try_reading(
                damage, request->source.file, hc_entry_origin(selection->entries.items[i]->source),
                &(struct hc_read_options){.progress = &progress, .verify = verify, .is_read_again = true},
                err);
    }
    for (size_t i = 0; !status && i < damage->catalog->entries.count; i++) {
        if (!damage->problems[i])
            damage->problems[i] = damage->problems[hc_entry_origin(damage->catalog->entries.items[i])->index];
    }
    return status;
}

static h5ckpt_status pass_over_known(void *damage, const h5ckpt_entry *source, h5ckpt_dtype stored,
                                     bool *passes, h5ckpt_error **err)
{
    (void)stored, (void)err;
    *passes = !hc_damage_of(damage, source);
    return H5CKPT_OK;
}

h5ckpt_status hc_damage_find(struct hc_damage *damage, const struct hc_save_request *request, bool verify,
                             h5ckpt_error **err)
{
    damage->catalog = &request->source.file->catalog;
    h5ckpt_status status = note_known(damage, verify, err);
    struct hc_catalog selection = {0};
    struct hc_choice choice = request->choice;
    choice.filter = &(struct hc_item_filter){damage, pass_over_known};
    if (!status)
        status = hc_select_for_save(NULL, choice, request->options, &selection, err);
    if (!status)
        status = read_selected(damage, request, &selection, verify, err);
    hc_catalog_free(&selection);
    if (status)
        hc_error_prefix(err, "%s", request->source.file->path);
    return status;
}
