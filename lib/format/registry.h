/* The table of formats. A format lives in its own folder and is known to the rest through its row alone. */
#ifndef HC_FORMAT_REGISTRY_H
#define HC_FORMAT_REGISTRY_H

#include "storage/file.h"

struct json_t;

/* A main file that is being told apart or read. */
struct hc_probe {
    h5ckpt_file *file;
    struct json_t *json; /* the whole file, if it is JSON; else NULL */
};

/* Learns which files a head refers to. */
struct hc_references {
    h5ckpt_status (*add_shard)(void *context, const char *name, h5ckpt_error **err);
    void *context;
    uint64_t token; /* the format sets it if there are parts, which have it in their names */
};

struct hc_format {
    h5ckpt_format id;
    h5ckpt_status (*recognise)(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err);
    bool (*recognise_json)(const struct json_t *document);
    h5ckpt_status (*read)(const struct hc_probe *probe, h5ckpt_error **err);
    /* Optional. Names the parts or shards that go when this head is replaced, without opening them. */
    h5ckpt_status (*list_references)(const struct hc_probe *probe, struct hc_references *references,
                                     h5ckpt_error **err);
};

/* Tells the format by content, or sets it to NULL. hc_probe_end is due whatever it returns. With
 * `only_heads`, JSON that cannot refer to other files is not parsed, and is of no format. */
h5ckpt_status hc_probe(struct hc_probe *probe, bool only_heads, const struct hc_format **format,
                       h5ckpt_error **err);
void hc_probe_end(struct hc_probe *probe);

/* Sets *main_path, for free(), to the file that a folder, prefix or plain path stands for. */
h5ckpt_status hc_locate(const char *path, char **main_path, h5ckpt_error **err);

#endif
