#include "catalog/dotted.h"

#include "base/map.h"
#include "base/path.h"
#include "catalog/lookup.h"
#include "catalog/variable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A node, and how much of the text the way to it has used. */
struct place {
    const h5ckpt_node *node;
    size_t used;
};

struct dotted_search {
    char *text;
    size_t most_dots;
    HC_VECTOR(struct place) places;
    struct hc_map seen; /* with shared nodes, very many ways could lead to one place */
    struct hc_alike *alike;
};

static void note(struct hc_alike *alike, const void *found)
{
    if (found && found != alike->found[0] && !alike->found[1])
        alike->found[alike->found[0] != NULL] = found;
}

static bool add_place(struct dotted_search *search, struct place place)
{
    if (search->most_dots && hc_map_find(&search->seen, &place, sizeof place, NULL))
        return true;
    return (!search->most_dots || hc_map_add(&search->seen, &place, sizeof place, 0)) &&
           HC_APPEND(&search->places, place);
}

/* Tries each run of the next words as one name. */
static bool expand(struct dotted_search *search, struct place place)
{
    char *name = search->text + place.used, *end = name;
    for (size_t dots = 0; dots <= search->most_dots; dots++, end++) {
        end += strcspn(end, ".");
        if (!*end) {
            note(search->alike, search->alike->wants_nodes
                                    ? (const void *)hc_find_child(place.node, name, SIZE_MAX)
                                    : hc_find_value(place.node, name, SIZE_MAX));
            break;
        }
        *end = '\0';
        const h5ckpt_node *child = hc_find_child(place.node, name, SIZE_MAX);
        *end = '.';
        if (child && !add_place(search, (struct place){child, (size_t)(end + 1 - search->text)}))
            return false;
    }
    return true;
}

bool hc_find_dotted(const h5ckpt_node *from, const char *dotted, struct hc_alike *alike)
{
    struct dotted_search search = {hc_format("%s", dotted), from->catalog->store.most_dots, .alike = alike};
    bool fine = search.text && add_place(&search, (struct place){from, 0});
    for (size_t i = 0; fine && !alike->found[1] && i < search.places.count; i++)
        fine = expand(&search, search.places.items[i]);
    free(search.text);
    free(search.places.items);
    hc_map_free(&search.seen);
    return fine;
}

static void add_names(struct hc_text *text, const char *path, bool unescapes)
{
    struct hc_name name;
    for (struct hc_segment segment; hc_path_next(&path, &segment);) {
        if (hc_segment_is(segment, HC_ATTRIBUTES))
            continue;
        if (unescapes && hc_unescape(segment, &name))
            segment = (struct hc_segment){name.text, strlen(name.text)};
        hc_text_add(text, segment.text, segment.length);
        hc_text_add(text, ".", 1);
    }
}

void hc_text_add_dotted(struct hc_text *text, const char *path)
{
    add_names(text, path, true);
}

/* In T5's "layer.0.SelfAttention", ".S" is no escape. */
bool hc_find_typed(const h5ckpt_node *from, const char *path, struct hc_alike *alike)
{
    struct hc_text text = {0};
    bool fine = true, may_differ = strchr(path, '.') || from->catalog->store.most_dots;
    for (int unescapes = 1; may_differ && fine && !alike->found[0] && unescapes >= 0; unescapes--) {
        hc_text_clear(&text);
        add_names(&text, path, unescapes);
        fine = !text.failed;
        if (fine && text.length) {
            text.data[text.length - 1] = '\0';
            fine = hc_find_dotted(from, text.data, alike);
        }
    }
    hc_text_free(&text);
    return fine;
}

struct hc_label hc_alike_label(const struct hc_alike *alike)
{
    struct hc_label both, each[2];
    for (size_t i = 0; i < 2; i++)
        each[i] = alike->wants_nodes ? hc_node_label(alike->found[i]) : hc_key_label(alike->found[i]);
    snprintf(both.text, sizeof both.text, "both %.350s and %.350s", each[0].text, each[1].text);
    return both;
}

h5ckpt_node *h5ckpt_find_child(const h5ckpt_node *node, const char *path)
{
    h5ckpt_node *exact = hc_follow_path(node, path);
    struct hc_alike alike = {.wants_nodes = true};
    return exact || !node || !path || !hc_find_typed(node, path, &alike)
               ? exact
               : (h5ckpt_node *)hc_only_alike(&alike);
}

const h5ckpt_entry *h5ckpt_find_entry(const h5ckpt_node *node, const char *key)
{
    const h5ckpt_entry *exact = hc_follow_key(node, key);
    struct hc_alike alike = {0};
    return exact || !node || !key || !hc_find_typed(node, key, &alike) ? exact : hc_only_alike(&alike);
}
