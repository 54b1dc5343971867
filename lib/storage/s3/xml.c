#include "storage/s3/xml.h"

#include <expat.h>
#include <stdlib.h>

/* The protocol has nothing of use further down. */
enum { MOST_DEPTH = 3 };

struct parsing {
    struct hc_xml *xml;
    const char *open[MOST_DEPTH];
    size_t depth;
    struct hc_text text;
    bool failed;
};

static void begin_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct parsing *parsing = context;
    if (parsing->depth < MOST_DEPTH)
        parsing->failed |= !(parsing->open[parsing->depth] = hc_arena_string(&parsing->xml->arena, name));
    parsing->depth++;
    hc_text_clear(&parsing->text);
}

static void add_text(void *context, const char *text, int length)
{
    struct parsing *parsing = context;
    hc_text_add(&parsing->text, text, (size_t)length);
    parsing->failed |= parsing->text.failed;
}

static void end_element(void *context, const char *name)
{
    (void)name;
    struct parsing *parsing = context;
    size_t depth = --parsing->depth;
    if (depth && depth < MOST_DEPTH) {
        struct hc_xml_leaf leaf = {parsing->open[depth - 1], parsing->open[depth],
                                   hc_arena_string(&parsing->xml->arena, hc_text_string(&parsing->text))};
        parsing->failed |= !leaf.text || !HC_APPEND(&parsing->xml->leaves, leaf);
    }
    hc_text_clear(&parsing->text);
}

bool hc_xml_parse(struct hc_xml *xml, const struct hc_text *document)
{
    struct parsing parsing = {xml};
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return false;
    XML_SetUserData(parser, &parsing);
    XML_SetElementHandler(parser, begin_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    /* A server keeps a slow request alive with blanks, which may come before the declaration. */
    size_t blanks = strspn(hc_text_string(document), " \t\r\n");
    if (XML_Parse(parser, hc_text_string(document) + blanks, (int)(document->length - blanks), true) &&
        !parsing.failed)
        xml->root = parsing.open[0];
    parsing.failed |= XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(parser);
    hc_text_free(&parsing.text);
    return !parsing.failed;
}

bool hc_xml_leaf_is(const struct hc_xml_leaf *leaf, const char *parent, const char *name)
{
    return !strcmp(leaf->parent, parent) && !strcmp(leaf->name, name);
}

const char *hc_xml_text(const struct hc_xml *xml, const char *name)
{
    for (size_t i = 0; xml->root && i < xml->leaves.count; i++) {
        if (hc_xml_leaf_is(&xml->leaves.items[i], xml->root, name))
            return xml->leaves.items[i].text;
    }
    return "";
}

void hc_xml_free(struct hc_xml *xml)
{
    free(xml->leaves.items);
    hc_arena_free(&xml->arena);
}
