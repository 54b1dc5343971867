/* The items of a JSON array or object, as ranges of its text. Outlines are merged by these, so that h5ckpt's
 * own format needs no JSON library. */
#ifndef HC_SAVE_JSON_ITEMS_H
#define HC_SAVE_JSON_ITEMS_H

#include "base/text.h"

/* A value, which lies within a text that ends in a NUL. */
struct hc_json_span {
    const char *start, *end;
};

struct hc_json_item {
    struct hc_json_span name; /* with its quotes; empty in an array */
    struct hc_json_span value;
};

/* The text's `{`, or NULL unless the whole text is one well-formed object. */
const char *hc_json_as_object(const char *text);
/* Steps *item, which starts zeroed, through the array or object that begins at `container`, in a well-formed
 * text. False after the last item. */
bool hc_json_next(const char *container, struct hc_json_item *item);
/* Sets `name` to that of the item with this key. False unless it is a str or an int, since the names of
 * others depend on their positions. */
bool hc_json_spell_name(struct hc_json_span key, struct hc_text *name);

#endif
