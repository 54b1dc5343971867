/* Who may use a file: its owner, group, mode and, on Linux, ACL. Functions that return int give 0 or an
 * errno. */
#ifndef HC_STORAGE_POSIX_ACCESS_H
#define HC_STORAGE_POSIX_ACCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

enum { HC_WRITE_BITS = S_IWUSR | S_IWGRP | S_IWOTH };

struct hc_access {
    uid_t owner;
    gid_t group;
    mode_t mode;
    const char *acl_name; /* of its extended attribute; NULL if the file has no ACL */
    unsigned char *acl;   /* for free() */
    size_t acl_size;
};

/* `about` describes the file, whose path is `prefix` and then `name`. */
int hc_access_read(const char *prefix, const char *name, const struct stat *about, struct hc_access *access);
/* Takes the permission to write from everyone, or from everyone but the owner. */
void hc_access_limit_writers(struct hc_access *access, bool owner_may_write);
/* Sets what this process may set. If the group cannot be set, the file's group gets only the permissions that
 * everyone has. */
int hc_access_apply(int fd, const struct hc_access *access, bool is_read_only);
/* Whether the same people may read a file with `access` as one with `wanted`, and no others may do more. */
bool hc_access_stands_in(const struct hc_access *access, const struct hc_access *wanted);

#endif
