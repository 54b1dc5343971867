/* What a restart asks of the file system and of the machine. */
#include "../../tools/bench/thread_team.h"
#include "base/system.h"
#include "support.h"
#include "team/team.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_RANKS = 1024, REPLICAS = 10 };

static struct rank {
    h5ckpt_graph *graph;
    int64_t own, replicas[REPLICAS];
    h5ckpt_status status;
    uint64_t threads;
} ranks[MOST_RANKS];
static atomic_size_t opens;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_hc_open_to_read(int folder, const char *path, int *fd);
int __wrap_hc_open_to_read(int folder, const char *path, int *fd);

int __wrap_hc_open_to_read(int folder, const char *path, int *fd)
{
    opens++;
    return __real_hc_open_to_read(folder, path, fd);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void bind_ranks(uint32_t n_ranks, bool is_filled, uint32_t shift)
{
    for (uint32_t rank = 0; rank < n_ranks; rank++) {
        struct rank *self = &ranks[rank];
        *self = (struct rank){new_graph(), is_filled ? rank + 1 : 0, {[REPLICAS - 1] = is_filled}};
        h5ckpt_bind_tensor(h5ckpt_root(self->graph), "field",
                           TENSOR(.dtype = H5CKPT_I64, .rank = 1, .shape = SHAPE(n_ranks),
                                  .offset = SHAPE((rank + shift) % n_ranks), .extent = SHAPE(1),
                                  .data = &self->own));
        for (int i = 0; i < REPLICAS; i++)
            H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(self->graph), "%d", i), "counter", &self->replicas[i]);
    }
}

static void save_rank(const h5ckpt_team *team, void *context)
{
    (void)context;
    ranks[team->rank].status = h5ckpt_team_save(team, ranks[team->rank].graph, "a.h5",
                                                SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), NULL);
}

static void restore_rank(const h5ckpt_team *team, void *context)
{
    (void)context;
    ranks[team->rank].status =
        h5ckpt_team_restore(team, "a.h5", ranks[team->rank].graph, NULL, team->rank ? NULL : fresh_error());
}

/* H5CKPT_TEST_RANKS=1024 asks for more. */
TEST(a_rank_opens_the_main_file_its_own_part_and_that_of_the_replicas)
{
    const char *asked = getenv("H5CKPT_TEST_RANKS");
    uint32_t n_ranks = asked ? (uint32_t)strtoul(asked, NULL, 10) : 64;
    ck_assert(n_ranks <= MOST_RANKS);
    /* Here one process has the descriptors of all. */
    struct rlimit limit;
    ck_assert(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    ck_assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0);
    bind_ranks(n_ranks, true, 0);
    run_team(n_ranks, save_rank, NULL);
    bind_ranks(n_ranks, false, 0);
    opens = 0;
    run_team(n_ranks, restore_rank, NULL);
    OK(ranks->status);
    ck_assert_uint_eq(opens, 3 * n_ranks - 1);
    for (uint32_t rank = 0; rank < n_ranks; rank++)
        ck_assert(ranks[rank].own == rank + 1 && ranks[rank].replicas[REPLICAS - 1] == 1);
}
END_TEST

TEST_EACH(a_lost_part_is_found_before_any_rank_changes, 3)
{
    bind_ranks(4, true, 0);
    run_team(4, save_rank, NULL);
    char *part = run("printf %s a.h5.*.2-0.part", NULL);
    if (_i == 2)
        flip_bit(part, 60);
    else
        ck_assert((_i ? truncate(part, 1100) : unlink(part)) == 0);
    bind_ranks(4, false, 1);
    run_team(4, restore_rank, NULL);
    FAILS(H5CKPT_ERR_CHECKSUM, ranks->status, part);
    for (uint32_t rank = 0; rank < 4; rank++)
        ck_assert(ranks[rank].status == H5CKPT_ERR_CHECKSUM && !ranks[rank].own);
}
END_TEST

static h5ckpt_status delete_part(void *path, h5ckpt_node *node, const h5ckpt_node *saved)
{
    (void)node, (void)saved;
    return unlink(path) == 0 ? H5CKPT_OK : H5CKPT_ERR_IO;
}

TEST(so_is_one_that_goes_after_the_open)
{
    bind_ranks(4, true, 0);
    run_team(4, save_rank, NULL);
    bind_ranks(4, false, 1);
    h5ckpt_hooks hooks = {sizeof hooks, .before_restore = delete_part,
                          .user = run("printf %s a.h5.*.2-0.part", NULL)};
    h5ckpt_node_set_hooks(h5ckpt_root(ranks->graph), &hooks);
    run_team(4, restore_rank, NULL);
    FAILS(H5CKPT_ERR_CHECKSUM, ranks->status, "nothing was changed", "a part is missing");
    ck_assert(!ranks[0].own && !ranks[2].own && !ranks[3].own);
}
END_TEST

static void choose_threads(const h5ckpt_team *team, void *context)
{
    (void)context;
    ranks[team->rank].status = hc_team_choose_threads(team, &ranks[team->rank].threads, NULL);
}

TEST(the_ranks_of_a_machine_share_its_processors)
{
    ranks[1].threads = 5;
    run_team(2, choose_threads, NULL);
    uint64_t half = hc_processors().allowed / 2;
    ck_assert_uint_eq(ranks[0].threads, half < 1 ? 1 : half > 8 ? 8 : half);
    ck_assert_uint_eq(ranks[1].threads, 5);
}
END_TEST
