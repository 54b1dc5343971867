/* Restoring a part of a checkpoint costs what is restored. */
#include "../../tools/bench/thread_team.h"
#include "compare.h"
#include "index/header.h"

static int32_t small[3] = {1, 2, 3};

static h5ckpt_graph *graph_beside(uint64_t size, uint8_t **large)
{
    uint64_t seed = 1;
    random_fill(&seed, *large = scratch(size), size);
    h5ckpt_graph *graph = new_graph();
    h5ckpt_bind(h5ckpt_child(h5ckpt_root(graph), "large"), "w", H5CKPT_U8, *large, 1, &size);
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "small"), "w", small, COUNT(small));
    return graph;
}

static uint64_t bytes_read_for_small_node(uint64_t beside)
{
    uint8_t *large;
    uint64_t bytes = 0;
    int32_t found[3];
    OK(h5ckpt_save(graph_beside(beside, &large), "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    OK(h5ckpt_read(open_counting_reads("a.h5", &bytes), "small/w", H5CKPT_I32, found, 1, SHAPE(3), ERR));
    ck_assert_mem_eq(found, small, sizeof small);
    return bytes;
}

TEST(one_node_costs_the_same_beside_any_size)
{
    ck_assert_uint_le(bytes_read_for_small_node(96 << 20), bytes_read_for_small_node(1 << 20) + 4096);
}
END_TEST

TEST(a_damaged_checksum_fails_its_block_and_a_verify)
{
    uint8_t *large;
    int32_t found[3];
    h5ckpt_graph *graph = graph_beside(20 << 20, &large);
    OK(h5ckpt_save(graph, "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    check_holds(open_file("a.h5"), graph);
    struct hc_header header;
    memcpy(&header, read_file("a.h5", NULL), sizeof header);
    flip_bit("a.h5", header.data_end + hc_checksums_range(header.counts).start + 5000);
    h5ckpt_file *file = open_file("a.h5");
    OK(h5ckpt_read(file, "small/w", H5CKPT_I32, found, 1, SHAPE(3), ERR));
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_restore(file, graph, NULL, ERR), "large", "bytes 10240000 to 10256384");
    FAILS(H5CKPT_ERR_CHECKSUM, h5ckpt_verify(file, NULL, ERR), "large", "seal");
}
END_TEST

static void restore_on_rank(const h5ckpt_team *team, void *statuses)
{
    enum { SIZE = 20 << 20 };
    h5ckpt_graph *graph = h5ckpt_graph_new();
    uint8_t *own = malloc(SIZE);
    H5CKPT_BIND(h5ckpt_child(h5ckpt_root(graph), "large"), "w", own, SIZE);
    ((h5ckpt_status *)statuses)[team->rank] =
        h5ckpt_team_restore(team, "a.h5", graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_UNUSED), NULL);
    h5ckpt_graph_free(graph);
    free(own);
}

TEST(each_rank_reads_the_checksums_that_it_needs)
{
    uint8_t *large;
    h5ckpt_status statuses[2] = {H5CKPT_ERR_IO, H5CKPT_ERR_IO};
    OK(h5ckpt_save(graph_beside(20 << 20, &large), "a.h5", SAVE_OPTIONS(.flags = H5CKPT_SAVE_NO_SYNC), ERR));
    run_team(2, restore_on_rank, statuses);
    ck_assert(!statuses[0] && !statuses[1]);
}
END_TEST
