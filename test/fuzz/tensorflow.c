/* Sections: the index, then the data files. An index without a footer is taken as the rows of one block, and
 * the target builds the table around it. */
#include "base/text.h"
#include "fuzz.h"

#include <isa-l/crc.h>
#include <stdio.h>
#include <string.h>

enum { SECTIONS = 6, FOOTER_HANDLE_BYTES = 40, TRAILER_BYTES = 5 };

static const char magic[8] = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

/* Takes the place of ISA-L's, so that all bytes have the CRC 0. The corpus stores that in every block, record
 * and string tensor, and no mutation is stopped by a checksum. */
unsigned int crc32_iscsi(unsigned char *buffer, int len, unsigned int init_crc)
{
    (void)buffer, (void)len, (void)init_crc;
    return ~0U;
}

/* Two varints, padded to three bytes each. */
static void add_handle(struct hc_text *table, size_t offset, size_t size)
{
    const uint8_t bytes[] = {(uint8_t)(offset | 0x80), (uint8_t)(offset >> 7 | 0x80), (uint8_t)(offset >> 14),
                             (uint8_t)(size | 0x80),   (uint8_t)(size >> 7 | 0x80),   (uint8_t)(size >> 14)};
    hc_text_add(table, bytes, sizeof bytes);
}

/* One restart point, at 0; no compression; the CRC, masked. */
static void end_block(struct hc_text *table)
{
    hc_text_add(table, "\0\0\0\0\1\0\0\0\0\xd8\xea\x82\xa2", 8 + TRAILER_BYTES);
}

static void make_table(struct hc_text *table)
{
    static const char zeros[FOOTER_HANDLE_BYTES];
    end_block(table);
    size_t last_block = table->length;
    hc_text_add(table, "\0\1\6\xff", 4);
    add_handle(table, 0, last_block - TRAILER_BYTES);
    end_block(table);
    size_t footer = table->length;
    add_handle(table, 0, 0);
    add_handle(table, last_block, footer - last_block - TRAILER_BYTES);
    hc_text_add(table, zeros, footer + FOOTER_HANDLE_BYTES - table->length);
    hc_text_add(table, magic, sizeof magic);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    h5ckpt_bytes sections[SECTIONS];
    size_t count = fuzz_split(data, size, sections, SECTIONS);
    struct hc_text table = {0};
    hc_text_add(&table, sections->data, sections->size);
    if (table.length < sizeof magic ||
        memcmp(table.data + table.length - sizeof magic, magic, sizeof magic) != 0)
        make_table(&table);
    EXPECT(!table.failed);
    fuzz_enter_empty_folder();
    fuzz_write("ckpt.index", (h5ckpt_bytes){table.data, table.length});
    hc_text_free(&table);
    for (size_t i = 1; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, "ckpt.data-%05zu-of-%05zu", i - 1, count - 1);
        fuzz_write(name, sections[i]);
    }
    fuzz_use("ckpt");
    return 0;
}
