/* NumPy's slices of a tensor, read a tile at a time. */
#ifndef CLI_SLICE_H
#define CLI_SLICE_H

#include "values.h"

struct range {
    uint64_t start, count;
    int64_t step;
};

struct slice {
    struct range ranges[H5CKPT_MAX_RANK]; /* one for each axis of the tensor */
    size_t rank;                          /* of the result, which lacks the axes that had one index */
    uint64_t shape[H5CKPT_MAX_RANK], elements;
};

/* `text` is what stands between the brackets. False after a complaint. */
bool slice_parse(const char *text, const h5ckpt_entry *entry, struct slice *slice);
/* As reader_fill, for the elements of the slice. `first` is where the last tile ended. */
enum outcome slice_fill(const struct slice *slice, struct reader *reader, uint64_t first);

#endif
