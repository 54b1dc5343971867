/* How many processors' worth of time Linux's control groups leave to a process, rounded up. */
#ifndef HC_BASE_CGROUP_H
#define HC_BASE_CGROUP_H

#include <stdint.h>

/* `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup. UINT64_MAX if
 * there is no quota, or none can be read. */
uint64_t hc_cpu_quota(const char *membership, const char *mount);
/* This process's, as it was at the first call. */
uint64_t hc_own_cpu_quota(void);

#endif
