/* Guessing, from a small sample, how well bytes will deflate. */
#ifndef HC_CODEC_SAMPLING_H
#define HC_CODEC_SAMPLING_H

#include <stddef.h>
#include <stdint.h>

/* Shares of the size that are expected to be left. */
struct hc_prospect {
    double as_literals, with_matches;
};

/* `size` is 1 or more. */
struct hc_prospect hc_prospect_of(const uint8_t *bytes, size_t size);

#endif
