/* A server's answer in XML, as a list of its elements in the order of their ends. */
#ifndef HC_STORAGE_S3_XML_H
#define HC_STORAGE_S3_XML_H

#include "base/text.h"

struct hc_xml_leaf {
    const char *parent, *name, *text;
};

/* Starts zeroed. */
struct hc_xml {
    const char *root; /* NULL unless the document is whole */
    HC_VECTOR(struct hc_xml_leaf) leaves;
    struct hc_arena arena;
};

/* False if memory ran out. */
bool hc_xml_parse(struct hc_xml *xml, const struct hc_text *document);
/* The text of a child of the root; "" if there is none. */
const char *hc_xml_text(const struct hc_xml *xml, const char *name);
bool hc_xml_leaf_is(const struct hc_xml_leaf *leaf, const char *parent, const char *name);
void hc_xml_free(struct hc_xml *xml);

#endif
