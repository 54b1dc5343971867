/* The step that makes a save compressed. It looks at the values, so it belongs to the write phase, and a
 * background save's pause does not grow. */
#ifndef HC_NATIVE_WRITE_CHUNKING_H
#define HC_NATIVE_WRITE_CHUNKING_H

#include "registry/writer.h"

/* Cuts the pieces that will shrink into chunks, and places the others anew. Each stays in its file. It
 * changes the plan, which must be this save's alone, and the save's writes with it. */
h5ckpt_status hc_cut_into_chunks(struct hc_save *save, h5ckpt_error **err);

#endif
