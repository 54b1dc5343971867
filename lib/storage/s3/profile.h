/* The INI files of the AWS tools. */
#ifndef HC_STORAGE_S3_PROFILE_H
#define HC_STORAGE_S3_PROFILE_H

#include "base/text.h"

/* Starts zeroed. */
struct hc_profiles {
    HC_VECTOR(struct hc_profile_line) lines;
    struct hc_arena arena;
};

/* Adds the file that the environment's `variable` names, or else `usual_path`. A missing file is empty. */
h5ckpt_status hc_profiles_read(struct hc_profiles *profiles, const char *variable, const char *usual_path,
                               h5ckpt_error **err);
/* The value of `key` in the section [KIND NAME], or [NAME] if `kind` is "". A key that is indented below
 * another is "outer.inner", and the key "" is in every section. NULL if there is none. */
const char *hc_profiles_find(const struct hc_profiles *profiles, const char *kind, const char *name,
                             const char *key);
void hc_profiles_free(struct hc_profiles *profiles);

#endif
