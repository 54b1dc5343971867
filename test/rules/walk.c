#include "rules/walk.h"
#include "support.h"

enum { NODES = 300 };

/* Ids that are multiples of a power of two all fall into one bucket. */
TEST_EACH(a_node_has_one_visit_for_each_state_in_each_walk, 2)
{
    h5ckpt_node *nodes = scratch(NODES * sizeof *nodes);
    for (uint32_t i = 0; i < NODES; i++)
        nodes[i].id = _i ? i << 16 : i;
    struct hc_walk walk = {0};
    for (int round = 0; round < 2; round++) {
        OK(hc_walk_begin(&walk, &(struct hc_visit){.node = nodes}, ERR));
        ck_assert_uint_eq(hc_walk_first_visit(&walk, &nodes[1]), 0);
        for (uint32_t i = 0; i < 4 * NODES; i++)
            OK(hc_walk_add(&walk, &(struct hc_visit){.node = &nodes[i % NODES], .state = i / NODES % 2},
                           ERR));
        ck_assert_uint_eq(walk.visits.count - walk.start, 2 * (size_t)NODES);
        for (uint32_t i = 0; i < NODES; i++) {
            ck_assert_uint_eq(hc_walk_first_visit(&walk, &nodes[i]), walk.start + i);
            ck_assert_uint_eq(walk.visits.items[walk.start + i].next, walk.start + NODES + i);
        }
    }
    hc_walk_free(&walk);
}

TEST(a_shared_node_closes_a_cycle_only_below_itself)
{
    h5ckpt_node root = {.id = 0}, left = {.id = 1}, right = {.id = 2};
    struct hc_walk walk = {0};
    OK(hc_walk_begin(&walk, &(struct hc_visit){.node = &root}, ERR));
    OK(hc_walk_add(&walk, &(struct hc_visit){.node = &left, .parent = 1}, ERR));
    OK(hc_walk_add(&walk, &(struct hc_visit){.node = &right, .parent = 1}, ERR));
    ck_assert(hc_walk_closes_cycle(&walk, &(struct hc_visit){.node = &root, .parent = 2}));
    ck_assert(hc_walk_closes_cycle(&walk, &(struct hc_visit){.node = &left, .parent = 2}));
    ck_assert(!hc_walk_closes_cycle(&walk, &(struct hc_visit){.node = &right, .parent = 2}));
    hc_walk_free(&walk);
}
