/* Who may use a file: its owner, group, mode and, on Linux, ACL. Functions that return int give 0 or an
 * errno. */
#ifndef HC_BASE_ACCESS_H
#define HC_BASE_ACCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct hc_access {
    uid_t owner;
    gid_t group;
    mode_t mode;
    const char *acl_name; /* of its extended attribute; NULL if the file has no ACL */
    unsigned char *acl;   /* for free() */
    size_t acl_size;
};

/* `about` describes the file at `path`. */
int hc_access_read(const char *path, const struct stat *about, struct hc_access *access);
/* Sets what this process may set. Nobody gains by what it may not: a group that stands in for the wanted one
 * gets no more than all others. */
int hc_access_apply(int fd, const struct hc_access *access);
/* Whether the same people may read a file with `access` as one with `wanted`, and no others may do more. */
bool hc_access_stands_in(const struct hc_access *access, const struct hc_access *wanted);

#endif
