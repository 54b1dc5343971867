#include "base/cgroup.h"
#include "support.h"

static uint64_t quota(const char *membership, const char *setup)
{
    write_file("membership", membership, strlen(membership));
    run(format("mkdir -p fs && cd fs && %s", setup), NULL);
    return hc_cpu_quota("membership", "fs");
}

TEST(the_tightest_quota_above_the_process_counts)
{
    ck_assert(quota("0::/job/task\n", "mkdir -p job/task && echo max 100000 >job/task/cpu.max") ==
              UINT64_MAX);
    ck_assert_uint_eq(quota("0::/job/task\n", "echo 250000 100000 >job/cpu.max"), 3);
    ck_assert_uint_eq(quota("0::/job/task\n", "echo 5000 100000 >job/task/cpu.max"), 1);
    ck_assert_uint_eq(quota("0::/\n", "echo 400000 100000 >cpu.max"), 4);
    ck_assert(hc_cpu_quota("absent", "fs") == UINT64_MAX);
}
END_TEST

TEST(version_1_is_read_also_where_the_mount_is_the_group_itself)
{
    const char *membership = "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\nodd line\n";
    ck_assert(quota(membership, "mkdir cpu,cpuacct && cd cpu,cpuacct && echo -1 >cpu.cfs_quota_us && "
                                "echo 100000 >cpu.cfs_period_us") == UINT64_MAX);
    ck_assert_uint_eq(quota(membership, "echo 200000 >cpu,cpuacct/cpu.cfs_quota_us"), 2);
}
END_TEST

TEST(version_1_is_found_whichever_way_its_folder_is_named)
{
    const char *setup = "mkdir -p cpu,cpuacct/other && cd cpu,cpuacct && echo 300000 >cpu.cfs_quota_us && "
                        "echo 100000 | tee cpu.cfs_period_us other/cpu.cfs_quota_us other/cpu.cfs_period_us";
    ck_assert_uint_eq(quota("4:cpuacct,cpu:/a\n3:cpuset:/other\n", setup), 3);
    ck_assert_uint_eq(quota("4:cpu,cpuacct:/a\n", "mv cpu,cpuacct cpuacct,cpu"), 3);
    ck_assert_uint_eq(quota("4:cpuacct,cpu:/a\n", "mv cpuacct,cpu cpu"), 3);
}
END_TEST
