/* Keys and other small values as an outline's JSON, by docs/outlines.md. */
#ifndef HC_FOREIGN_TORCH_LITERAL_H
#define HC_FOREIGN_TORCH_LITERAL_H

#include "base/text.h"
#include "foreign/container/python.h"

/* Bytes that are not UTF-8 stay as they are. */
void hc_add_json_string(struct hc_text *text, const char *bytes, size_t size);
/* Whether a str has a lone surrogate, which a pickle stores as three bytes. */
bool hc_has_surrogates(const struct hc_py *str);
/* Appends nothing, and returns false, if the value has no literal. What it takes in time and memory comes off
 * *allowance, and it gives up when that is 0. */
bool hc_add_literal(struct hc_text *text, struct hc_py *value, uint64_t *allowance);

#endif
