#include "restore/suggest.h"

#include "base/dtype.h"
#include "catalog/lookup.h"
#include "catalog/variable.h"

#include <string.h>

/* The two prefixes that are left when a common ending is taken off two keys. */
struct guess {
    struct hc_text program, file;
    size_t score;
};

static bool starts_segment(const struct hc_text *key, size_t position)
{
    return !position || key->data[position - 1] == '/';
}

static void set_prefix(struct hc_text *prefix, const struct hc_text *key, size_t common, bool by_characters)
{
    size_t length = key->length - common;
    hc_text_clear(prefix);
    hc_text_add(prefix, key->data, length && !by_characters ? length - 1 : length);
    hc_text_add(prefix, "*", by_characters);
}

static void consider(struct guess *best, const struct hc_text *ours, const struct hc_text *theirs,
                     bool same_shape)
{
    size_t common = 0, whole_segments = 0;
    while (common < ours->length && common < theirs->length &&
           ours->data[ours->length - 1 - common] == theirs->data[theirs->length - 1 - common]) {
        common++;
        if (starts_segment(ours, ours->length - common) && starts_segment(theirs, theirs->length - common))
            whole_segments = common;
    }
    /* If one key is the other with letters before it, as "old_w" is to "w", the rename ends in a star. */
    bool by_characters = common > whole_segments && (common == ours->length || common == theirs->length);
    common = by_characters ? common : whole_segments;
    size_t score = common ? 4 * common + 2 * (size_t)same_shape + (size_t)!by_characters : 0;
    if (score <= best->score || (common == ours->length && common == theirs->length))
        return;
    best->score = score;
    set_prefix(&best->program, ours, common, by_characters);
    set_prefix(&best->file, theirs, common, by_characters);
}

/* The key as a program would bind it, which for a TensorFlow variable is its node's path. */
static void spell(struct hc_text *key, const h5ckpt_entry *entry)
{
    hc_text_clear(key);
    if (hc_is_variable(entry->node))
        hc_text_add_path(key, entry->node);
    else
        hc_text_add_short_key(key, entry);
}

void hc_suggest_rename(struct hc_text *advice, const struct hc_catalog *saved,
                       const h5ckpt_entry *const *missing, size_t count)
{
    struct guess best = {0};
    struct hc_text ours = {0}, theirs = {0};
    for (size_t i = 0; i < count; i++) {
        spell(&ours, missing[i]);
        for (size_t k = 0; k < saved->entries.count; k++) {
            const h5ckpt_entry *entry = saved->entries.items[k];
            spell(&theirs, entry);
            consider(&best, &ours, &theirs,
                     hc_shape_equal(entry->rank, entry->shape, missing[i]->rank, missing[i]->shape));
        }
    }
    advice->failed |= ours.failed || theirs.failed || best.program.failed || best.file.failed;
    const char *program = hc_text_string(&best.program), *file = hc_text_string(&best.file);
    if (best.score)
        hc_text_printf(advice, "; try the rename {.program = \"%s\", .file = \"%s\"}", program, file);
    if (best.score && !*program)
        hc_text_printf(advice, ", which strips %s/ from the file's keys", file);
    hc_text_free(&best.program);
    hc_text_free(&best.file);
    hc_text_free(&ours);
    hc_text_free(&theirs);
}
