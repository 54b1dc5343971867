/* Particles that multiply and die, so that each rank has another number of them at every step.
 *
 *     mpirun -n 4 particles DIR 20      runs to step 20
 *     mpirun -n 4 particles DIR 30      each rank gets its own particles back
 *     mpirun -n 3 particles DIR 40      they are shared out evenly
 *
 * Each field of the array of structs is a ragged tensor, whose stride skips the other fields. */
#include <h5ckpt_mpi.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct particle {
    double position[3];
    int64_t id;
};

struct cloud {
    int rank, n_ranks;
    struct particle *particles, *incoming;
    uint64_t count, n_incoming;
};

static h5ckpt_status bind_particles(h5ckpt_node *node, struct particle *particles, uint64_t count)
{
    h5ckpt_tensor field = {.struct_size = sizeof field,
                           .flags = H5CKPT_TENSOR_RAGGED | H5CKPT_TENSOR_REPLACE,
                           .dtype = H5CKPT_F64,
                           .rank = 2,
                           .shape = (uint64_t[]){count, 3},
                           .strides = (int64_t[]){sizeof(struct particle) / 8, 1},
                           .data = particles->position};
    h5ckpt_bind_tensor(node, "position", &field);
    field.dtype = H5CKPT_I64;
    field.rank = 1;
    field.data = &particles->id;
    return h5ckpt_bind_tensor(node, "id", &field);
}

static h5ckpt_status before_save(void *user, h5ckpt_node *node)
{
    struct cloud *cloud = user;
    return bind_particles(node, cloud->particles, cloud->count);
}

static h5ckpt_status before_restore(void *user, h5ckpt_node *node, const h5ckpt_node *saved)
{
    struct cloud *cloud = user;
    cloud->n_incoming = h5ckpt_entry_rows_for_rank(h5ckpt_find_entry(saved, "id"), (uint32_t)cloud->rank,
                                                   (uint32_t)cloud->n_ranks);
    free(cloud->incoming);
    cloud->incoming = calloc(cloud->n_incoming + 1, sizeof *cloud->incoming);
    return cloud->incoming ? bind_particles(node, cloud->incoming, cloud->n_incoming) : H5CKPT_ERR_NOMEM;
}

static void take_incoming(void *user, h5ckpt_node *node)
{
    (void)node;
    struct cloud *cloud = user;
    free(cloud->particles);
    *cloud = (struct cloud){cloud->rank, cloud->n_ranks, cloud->incoming, .count = cloud->n_incoming};
}

/* At each step the last rank emits ten particles, and each particle may be absorbed. */
static h5ckpt_status move(void *user, int64_t step, double *metric)
{
    (void)metric;
    struct cloud *cloud = user;
    if (!(cloud->incoming = calloc(cloud->count + 10, sizeof *cloud->incoming)))
        return H5CKPT_ERR_NOMEM;
    for (struct particle *old = cloud->particles; old < cloud->particles + cloud->count; old++) {
        old->position[old->id % 3] += 0.5;
        if ((old->id + step) % 41)
            cloud->incoming[cloud->n_incoming++] = *old;
    }
    for (int64_t i = 0; cloud->rank == cloud->n_ranks - 1 && i < 10; i++)
        cloud->incoming[cloud->n_incoming++].id = 10 * step + i;
    take_incoming(cloud, NULL);
    return H5CKPT_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: particles DIR LAST_STEP\n");
        return 2;
    }
    int threading;
    struct cloud cloud = {.particles = calloc(1, sizeof(struct particle))};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &cloud.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &cloud.n_ranks);
    if (!cloud.particles)
        MPI_Abort(MPI_COMM_WORLD, 1);
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node_set_hooks(h5ckpt_child(h5ckpt_root(graph), "particles"),
                          &(h5ckpt_hooks){.struct_size = sizeof(h5ckpt_hooks),
                                          .before_save = before_save,
                                          .before_restore = before_restore,
                                          .after_restore = take_incoming,
                                          .user = &cloud});

    h5ckpt_manager *manager = NULL;
    h5ckpt_error *err = NULL;
    h5ckpt_manager_options keep = {.struct_size = sizeof keep, .flags = H5CKPT_MANAGER_ASYNC, .keep_last = 2};
    h5ckpt_run_options run = {.struct_size = sizeof run,
                              .step = move,
                              .user = &cloud,
                              .last_step = strtoll(argv[2], NULL, 10),
                              .every_steps = 10};
    h5ckpt_status status = h5ckpt_mpi_manager_open(MPI_COMM_WORLD, argv[1], &keep, &manager, &err);
    if (!status)
        status = h5ckpt_manager_run(manager, graph, &run, NULL, &err);
    if (!status)
        printf("rank %d has %" PRIu64 " particles\n", cloud.rank, cloud.count);
    else if (cloud.rank == 0)
        fprintf(stderr, "particles: %s\n", h5ckpt_error_message(err));
    h5ckpt_error_free(err);
    h5ckpt_manager_close(manager, NULL);
    h5ckpt_graph_free(graph);
    free(cloud.particles);
    free(cloud.incoming);
    MPI_Finalize();
    return status != H5CKPT_OK;
}
