/* Who may use the files of a checkpoint that replaces another. */
#include "compare.h"

#include <sys/stat.h>
#include <unistd.h>

enum { STRANGER = 4321 };

static const struct kind {
    const char *path;
    h5ckpt_format format;
    uint64_t max_part_bytes;
} kinds[] = {
    {"m/a.h5"},
    {"m/a.h5", .max_part_bytes = 16},
    {"m/a.safetensors"},
    {"m/a.safetensors", .max_part_bytes = 16},
    {"m", H5CKPT_FORMAT_TFJS, 16},
};

static void save(struct kind kind)
{
    static float values[2][4];
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "a", values[0], 4);
    H5CKPT_BIND(h5ckpt_root(graph), "b", values[1], 4);
    mkdir("m", 0777);
    OK(h5ckpt_save(graph, kind.path,
                   SAVE_OPTIONS(.format = kind.format, .max_part_bytes = kind.max_part_bytes), ERR));
}

/* The old checkpoint is of the sibling kind, so that single files and shards inherit from each other. */
static void save_earlier(int kind)
{
    save(kinds[kind == 4 ? kind : kind ^ 1]);
}

static void check_all(mode_t mode, uid_t owner, gid_t group)
{
    for (char **path = find_files("m/*", NULL); *path; path++) {
        struct stat about;
        ck_assert_int_eq(stat(*path, &about), 0);
        mode_t wanted = strstr(*path, ".part") ? mode & ~(mode_t)0222 : mode;
        ck_assert_msg((about.st_mode & 07777) == wanted && about.st_uid == owner && about.st_gid == group,
                      "%s has mode %o, owner %u and group %u", *path, about.st_mode, about.st_uid,
                      about.st_gid);
    }
}

/* Only root can give a file away. */
TEST_EACH(mode_owner_and_group_are_kept_whatever_the_umask, COUNT(kinds))
{
    uid_t owner = geteuid() ? geteuid() : STRANGER;
    gid_t group = geteuid() ? getegid() : STRANGER;
    save_earlier(_i);
    run(format("chown %u:%u m/* && chmod 460 m/*", owner, group), NULL);
    umask(077);
    save(kinds[_i]);
    check_all(0460, owner, group);
}
END_TEST

TEST_EACH(private_shards_count_though_their_index_is_public, 3)
{
    struct kind kind = kinds[(int[]){1, 3, 4}[_i]];
    save(kind);
    run("chmod 600 m/* && chmod 644 m/*.h5 m/*.json 2>/dev/null; true", NULL);
    save(kind);
    check_all(0600, geteuid(), getegid());
}
END_TEST

TEST(a_step_that_is_set_aside_passes_its_mode_on)
{
    h5ckpt_manager *manager;
    OK(h5ckpt_manager_open("m", NULL, &manager, ERR));
    OK(h5ckpt_manager_save(manager, new_graph(), 1, NULL, ERR));
    run("echo edit >> m/ckpt-1.h5 && chmod 600 m/ckpt-1.h5", NULL);
    OK(h5ckpt_manager_save(manager, new_graph(), 1, NULL, ERR));
    OK(h5ckpt_manager_close(manager, ERR));
    CONTAINS(list_folder("m"), ".bak");
    check_all(0600, geteuid(), getegid());
}
END_TEST

TEST_EACH(an_index_that_may_not_be_deleted_fails_the_save_whole, geteuid() ? 0 : 1)
{
    save(kinds[3]);
    char *before = list_folder("m");
    run("chmod 777 .. . && chmod 1777 m", NULL);
    ck_assert_int_eq(seteuid(STRANGER), 0);
    FAILS(H5CKPT_ERR_IO, h5ckpt_save(new_graph(), "m/a.safetensors", NULL, ERR),
          "cannot delete a.safetensors.index.json");
    ck_assert_int_eq(seteuid(0), 0);
    ck_assert_str_eq(list_folder("m"), before);
}
END_TEST

TEST_EACH(a_group_that_cannot_be_kept_gains_nothing, geteuid() ? 0 : COUNT(kinds))
{
    save_earlier(_i);
    run("chmod 777 .. . m && chmod 664 m/*", NULL);
    run(format("chgrp %d m/*", STRANGER + 1), NULL);
    ck_assert(setegid(STRANGER) == 0 && seteuid(STRANGER) == 0);
    save(kinds[_i]);
    ck_assert(seteuid(0) == 0 && setegid(0) == 0);
    check_all(0644, STRANGER, STRANGER);
}
END_TEST

#if defined(__linux__) && !defined(HC_POSIX_ONLY)
#include <sys/xattr.h>

static const char acl_name[] = "system.posix_acl_access";

/* The owner may write, user 1234 may read, and nobody else may do anything. */
static const struct {
    uint32_t version;
    struct {
        uint16_t tag, permissions;
        uint32_t id;
    } entries[5];
} acl = {2, {{1, 6, -1U}, {2, 4, 1234}, {4, 0, -1U}, {16, 4, -1U}, {32, 0, -1U}}};

TEST_EACH(an_acl_is_kept, COUNT(kinds))
{
    save_earlier(_i);
    for (char **path = find_files("m/*", NULL); *path; path++)
        ck_assert_int_eq(setxattr(*path, acl_name, &acl, sizeof acl, 0), 0);
    save(kinds[_i]);
    check_all(0640, geteuid(), getegid());
    for (char **path = find_files("m/*", NULL); *path; path++) {
        char found[sizeof acl];
        ck_assert_int_eq(getxattr(*path, acl_name, found, sizeof found), sizeof acl);
        enum { OWNERS_PERMISSIONS_AT = 6 };
        ck_assert_int_eq(found[OWNERS_PERMISSIONS_AT], strstr(*path, ".part") ? 4 : 6);
        found[OWNERS_PERMISSIONS_AT] = 6;
        ck_assert_mem_eq(found, &acl, sizeof acl);
    }
}
END_TEST

TEST_EACH(the_folders_default_acl_does_not_open_up_a_checkpoint, COUNT(kinds))
{
    save_earlier(_i);
    run("chmod 640 m/*", NULL);
    ck_assert_int_eq(setxattr("m", "system.posix_acl_default", &acl, sizeof acl, 0), 0);
    save(kinds[_i]);
    check_all(0640, geteuid(), getegid());
    for (char **path = find_files("m/*", NULL); *path; path++)
        ck_assert_int_lt(getxattr(*path, acl_name, NULL, 0), 0);
}
END_TEST
#endif
