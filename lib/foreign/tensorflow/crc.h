/* CRC-32C as TensorFlow stores it. */
#ifndef HC_FOREIGN_TENSORFLOW_CRC_H
#define HC_FOREIGN_TENSORFLOW_CRC_H

#include "codec/crc32.h"
#include "storage/file.h"

/* The form in which a CRC is stored. */
uint32_t hc_crc_mask(uint32_t crc);

/* Bytes of a data file, and the CRC that ends with them. */
struct hc_tf_span {
    uint64_t address, size;
    uint32_t file;
    uint32_t crc_before; /* of what the CRC covers ahead of these bytes */
    uint32_t masked_crc;
};

struct hc_expected_crc32 hc_tf_span_expected_crc(const struct hc_tf_span *span);
/* H5CKPT_ERR_CHECKSUM if the file ends before the span does. */
h5ckpt_status hc_tf_span_check_end(const h5ckpt_file *file, const struct hc_tf_span *span,
                                   h5ckpt_error **err);
/* Later reads give the bytes that were checked, or fail. */
h5ckpt_status hc_tf_span_verify(const h5ckpt_file *file, const struct hc_tf_span *span, h5ckpt_error **err);

#endif
