/* What a format offers to the rest of the library: one row of the table in registry.c. */
#ifndef HC_REGISTRY_FORMAT_H
#define HC_REGISTRY_FORMAT_H

#include "storage/file.h"

#include <string.h>

/* Where nothing has a path, the index of that name with this ending is opened in its place. */
#define HC_INDEX_SUFFIX ".index.json"
#define HC_ZIP_MAGIC "PK\3\4"

struct hc_zip;
struct json_t;

/* A main file that is being told apart or read. */
struct hc_probe {
    h5ckpt_file *file;
    struct json_t *json;     /* the file, if it is JSON; else NULL */
    struct hc_zip *zip;      /* its directory, if it is a zip archive; else NULL */
    unsigned char start[64]; /* its first bytes, and zeros past its end */
};

static inline bool hc_starts_with(const struct hc_probe *probe, const char *magic)
{
    return !memcmp(probe->start, magic, strlen(magic));
}

/* How sure a format is that a file is its own. The surest reads it. */
enum hc_likeness {
    HC_UNLIKE,
    HC_GUESSED, /* it merely begins as such files do */
    HC_MARKED,  /* it has the magic number, but where another format might hold that as data */
    HC_CERTAIN
};

/* Learns which files a head refers to. */
struct hc_references {
    h5ckpt_status (*add_shard)(void *context, const char *name, h5ckpt_error **err);
    void *context;
    uint64_t token; /* the format sets it if there are parts, which have it in their names */
};

/* All but `id` and `about` are optional. A format that the build leaves out has no `read` or `writer`, but
 * keeps its row, so that its files are still known. Errors leave the checkpoint's path to the caller. */
struct hc_format {
    h5ckpt_format id;
    h5ckpt_format_info about;
    const char *option;              /* Meson's, for a format that can be left out */
    const char *const *folder_files; /* that a folder stands for, in order of preference; NULL ends it */
    /* Sets *main_path, for free(), if `path` is another way to name a checkpoint of this format. */
    h5ckpt_status (*locate)(const char *path, const struct hc_facts *facts, char **main_path,
                            h5ckpt_error **err);

    const char *magic; /* a file that begins so is certain to be of this format */
    /* *likeness starts as HC_UNLIKE. Zip archives and JSON are parsed only if no format is certain of the
     * bytes. */
    h5ckpt_status (*recognise)(const struct hc_probe *probe, enum hc_likeness *likeness, h5ckpt_error **err);
    bool (*recognise_zip)(const struct hc_zip *zip);
    h5ckpt_status (*recognise_json)(const struct hc_probe *probe, enum hc_likeness *likeness,
                                    h5ckpt_error **err);
    const char *json_member; /* the one of an object that it reads; no other is parsed */
    const char *json_mark;   /* a text that every such document contains */
    const char *json_sign;   /* what recognise_json looks for, in words */
    /* Gets a file whose catalog has only a root. It adds nodes, entries and pieces, and calls
     * hc_catalog_finish. Opening then checks that plain pieces lie within their files, and that pieces tile
     * their tensors. */
    h5ckpt_status (*read)(const struct hc_probe *probe, h5ckpt_error **err);
    /* Checks the bytes that are no tensor's. */
    h5ckpt_status (*verify)(h5ckpt_file *file, h5ckpt_error **err);

    /* Names the parts or shards that go when this head is replaced, without opening them. */
    h5ckpt_status (*list_references)(const struct hc_probe *probe, struct hc_references *references,
                                     h5ckpt_error **err);
    /* Names all of the head's shards, if those are more than list_references gives. */
    h5ckpt_status (*list_shards)(const struct hc_probe *probe, struct hc_references *references,
                                 h5ckpt_error **err);
    const struct hc_writer *writer;
};

/* JSON or zip: a kind of file that several formats share, which is parsed once for all of them. */
struct hc_parser {
    /* Sets the probe's `json` or `zip`, and *format if one of `formats` recognises that. */
    h5ckpt_status (*identify)(struct hc_probe *probe, const struct hc_format *const *formats, size_t count,
                              bool only_heads, const struct hc_format **format, h5ckpt_error **err);
    void (*release)(struct hc_probe *probe);
};

#endif
