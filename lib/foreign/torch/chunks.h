/* The chunks of a distributed checkpoint. Each is a torch.save archive or a safetensors tensor within a data
 * file, and is opened only when it is read: a job of many ranks has more of them than any one rank needs. */
#ifndef HC_FOREIGN_TORCH_CHUNKS_H
#define HC_FOREIGN_TORCH_CHUNKS_H

#include "foreign/torch/archive.h"

/* Makes the state that the file's chunks share. */
h5ckpt_status hc_chunks_begin(h5ckpt_file *file, h5ckpt_error **err);
/* The piece's box must be set. */
h5ckpt_status hc_chunk_place(const h5ckpt_entry *entry, struct hc_piece *piece, struct hc_range range,
                             h5ckpt_error **err);

#endif
