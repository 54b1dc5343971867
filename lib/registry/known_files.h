/* Which parts each file of a folder refers to. A file is read again only when it has changed. */
#ifndef HC_REGISTRY_KNOWN_FILES_H
#define HC_REGISTRY_KNOWN_FILES_H

#include "base/map.h"
#include "index/tokens.h"

struct hc_known_file {
    const char *name;
    uint64_t listed_in;      /* the number of the last sweep that saw the name */
    uint64_t fingerprint;    /* of the file that `tokens` came from; 0 if it must be read again */
    struct hc_tokens tokens; /* opaque for a link that leads nowhere */
    int failure;             /* the errno that kept it from being read */
    uint64_t changed;        /* see struct hc_facts */
};

/* Starts zeroed. */
struct hc_known_files {
    HC_VECTOR(struct hc_known_file) files;
    struct hc_map positions; /* of names in `files` */
    struct hc_arena names;
    uint64_t sweeps;
};

/* Never 0. It changes with the file, once hc_time_has_settled holds for its time of change. */
uint64_t hc_fingerprint_of(const struct hc_facts *facts);

/* NULL for a name that was never added. A result lives until the next addition. */
struct hc_known_file *hc_known_file_find(const struct hc_known_files *known, const char *name);
/* Finds or adds it, as listed in this sweep. NULL if memory ran out. */
struct hc_known_file *hc_known_file_add(struct hc_known_files *known, const char *name);
/* Brings the record up to date. It fails only for lack of memory. */
h5ckpt_status hc_known_file_refresh(struct hc_known_file *file, const struct hc_storage *folder,
                                    h5ckpt_error **err);
/* Leaves it empty, and fit for further use. */
void hc_known_files_free(struct hc_known_files *known);

#endif
