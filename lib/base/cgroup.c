#include "base/cgroup.h"

#include "base/memory.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first two numbers in the file. 0 stands for one that is not there, as in "max" or "-1". */
static void read_numbers(const char *folder, const char *name, uint64_t numbers[2])
{
    char path[PATH_MAX + 32], text[64] = "", *end = text;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *stream = fopen(path, "re");
    bool was_read = stream && fgets(text, sizeof text, stream);
    for (size_t i = 0; i < 2; i++)
        numbers[i] = was_read && *text != '-' ? strtoull(end, &end, 10) : 0;
    if (stream)
        (void)fclose(stream);
}

static uint64_t quota_in(const char *folder, bool is_version_2)
{
    uint64_t quota[2], period[2];
    read_numbers(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
    period[0] = quota[1];
    if (quota[0] && !is_version_2)
        read_numbers(folder, "cpu.cfs_period_us", period);
    return quota[0] && period[0] ? hc_ceil_div(quota[0], period[0]) : UINT64_MAX;
}

/* Every group above counts too. In a container, the mount begins somewhere along the path. */
static uint64_t quota_along(const char *mount, const char *controllers, const char *own_group)
{
    char group[PATH_MAX];
    snprintf(group, sizeof group, "%s", own_group);
    uint64_t least = UINT64_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, group) < (int)sizeof folder)
            least = hc_min(least, quota_in(folder, !*controllers));
    }
    return least;
}

static bool lists_cpu(const char *controllers)
{
    char enclosed[PATH_MAX + 2];
    snprintf(enclosed, sizeof enclosed, ",%s,", controllers);
    return strstr(enclosed, ",cpu,") != NULL;
}

/* The kernel lists the controllers of version 1 in its own order, which the folder's name may lack. */
static uint64_t quota_of_version_1(const char *mount, const char *controllers, const char *group)
{
    const char *const folders[] = {controllers, "cpu", "cpu,cpuacct", "cpuacct,cpu"};
    uint64_t quota = UINT64_MAX;
    for (size_t i = 0; quota == UINT64_MAX && i < HC_COUNT(folders); i++)
        quota = quota_along(mount, folders[i], group);
    return quota;
}

uint64_t hc_cpu_quota(const char *membership, const char *mount)
{
    uint64_t least = UINT64_MAX;
    FILE *stream = fopen(membership, "re");
    /* A line is "NUMBER:CONTROLLERS:GROUP", with no controllers for version 2. */
    for (char line[PATH_MAX]; stream && fgets(line, sizeof line, stream);) {
        char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (!*controllers)
            least = hc_min(least, quota_along(mount, "", group));
        else if (lists_cpu(controllers))
            least = hc_min(least, quota_of_version_1(mount, controllers, group));
    }
    if (stream)
        (void)fclose(stream);
    return least;
}

static uint64_t own_quota;

static void read_own_quota(void)
{
    own_quota = hc_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint64_t hc_own_cpu_quota(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, read_own_quota) == 0 ? own_quota : UINT64_MAX;
}
