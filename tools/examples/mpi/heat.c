/* A 2-D heat solver that stops on any number of ranks and resumes on any other.
 *
 *     mpirun -n 4 heat DIR 100      runs to step 100
 *     mpirun -n 3 heat DIR 200      goes on from there, with the grid cut differently
 *
 * Each rank binds the interior of its block as a shard of the whole field; the strides skip the ghost cells.
 * Saves are written in the background, while the solver goes on.
 */
#include <h5ckpt_mpi.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 90, COLUMNS = 70 };

struct block {
    MPI_Comm grid;
    uint64_t offset[2], extent[2];
    int width;          /* with a ghost cell on each side */
    double *now, *next; /* swapped at every step */
    double time;        /* the same on all ranks: a replica */
};

static double *cell(const struct block *block, double *field, uint64_t row, uint64_t column)
{
    return field + row * (uint64_t)block->width + column;
}

static void cut_grid(struct block *block)
{
    const uint64_t shape[] = {ROWS, COLUMNS};
    int n_ranks, rank, cuts[2] = {0}, place[2];
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    MPI_Dims_create(n_ranks, 2, cuts);
    MPI_Cart_create(MPI_COMM_WORLD, 2, cuts, (int[]){0, 0}, 0, &block->grid);
    MPI_Comm_rank(block->grid, &rank);
    MPI_Cart_coords(block->grid, rank, 2, place);
    for (int axis = 0; axis < 2; axis++) {
        block->offset[axis] = shape[axis] * place[axis] / cuts[axis];
        block->extent[axis] = shape[axis] * (place[axis] + 1) / cuts[axis] - block->offset[axis];
    }
    block->width = (int)block->extent[1] + 2;
}

static void exchange_ghosts(struct block *block)
{
    for (int axis = 0; axis < 2; axis++) {
        MPI_Datatype edge;
        int before, after, n = (int)block->extent[axis];
        ptrdiff_t step = axis ? 1 : block->width;
        double *first = cell(block, block->now, 1, 1);
        MPI_Type_vector((int)block->extent[1 - axis], 1, axis ? block->width : 1, MPI_DOUBLE, &edge);
        MPI_Type_commit(&edge);
        MPI_Cart_shift(block->grid, axis, 1, &before, &after);
        MPI_Sendrecv(first, 1, edge, before, 0, first + n * step, 1, edge, after, 0, block->grid,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(first + (n - 1) * step, 1, edge, after, 0, first - step, 1, edge, before, 0, block->grid,
                     MPI_STATUS_IGNORE);
        MPI_Type_free(&edge);
    }
}

static h5ckpt_status diffuse(void *user, int64_t step, double *metric)
{
    (void)step, (void)metric;
    struct block *block = user;
    exchange_ghosts(block);
    for (uint64_t row = 1; row <= block->extent[0]; row++) {
        for (uint64_t column = 1; column <= block->extent[1]; column++) {
            const double *here = cell(block, block->now, row, column);
            double source = (block->offset[0] + row) % 31 == 0 && (block->offset[1] + column) % 17 == 0;
            *cell(block, block->next, row, column) =
                0.2 * (here[0] + here[-1] + here[1] + here[-block->width] + here[block->width]) + source;
        }
    }
    double *old = block->now;
    block->now = block->next;
    block->next = old;
    block->time += 0.01;
    return H5CKPT_OK;
}

/* The buffers swap, so the current one is bound afresh before each save. */
static h5ckpt_status bind_field(void *user, h5ckpt_node *node)
{
    struct block *block = user;
    h5ckpt_tensor field = {.struct_size = sizeof field,
                           .flags = H5CKPT_TENSOR_REPLACE,
                           .dtype = H5CKPT_F64,
                           .rank = 2,
                           .shape = (uint64_t[]){ROWS, COLUMNS},
                           .offset = block->offset,
                           .extent = block->extent,
                           .strides = (int64_t[]){block->width, 1},
                           .data = cell(block, block->now, 1, 1)};
    return h5ckpt_bind_tensor(node, "temperature", &field);
}

static h5ckpt_status solve(struct block *block, const char *dir, int64_t last_step, int64_t *step,
                           h5ckpt_error **err)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_node *plate = h5ckpt_child(h5ckpt_root(graph), "plate");
    bind_field(block, plate);
    h5ckpt_node_set_hooks(
        plate,
        &(h5ckpt_hooks){.struct_size = sizeof(h5ckpt_hooks), .before_save = bind_field, .user = block});
    H5CKPT_BIND_SCALAR(h5ckpt_root(graph), "time", &block->time);

    h5ckpt_manager *manager = NULL;
    h5ckpt_manager_options keep = {.struct_size = sizeof keep, .flags = H5CKPT_MANAGER_ASYNC, .keep_last = 2};
    h5ckpt_run_options run = {
        .struct_size = sizeof run, .step = diffuse, .user = block, .last_step = last_step, .every_steps = 50};
    h5ckpt_status status = h5ckpt_mpi_manager_open(block->grid, dir, &keep, &manager, err);
    if (!status)
        status = h5ckpt_manager_run(manager, graph, &run, step, err);
    h5ckpt_manager_close(manager, NULL);
    h5ckpt_graph_free(graph);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: heat DIR LAST_STEP\n");
        return 2;
    }
    int rank, threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    struct block block = {0};
    cut_grid(&block);
    size_t cells = (block.extent[0] + 2) * (size_t)block.width;
    double *buffers = calloc(2 * cells, sizeof *buffers);
    h5ckpt_error *err = NULL;
    if (!buffers || h5ckpt_signals_watch(NULL, 0, NULL))
        MPI_Abort(MPI_COMM_WORLD, 1);
    block.now = buffers;
    block.next = buffers + cells;

    int64_t step = 0;
    h5ckpt_status status = solve(&block, argv[1], strtoll(argv[2], NULL, 10), &step, &err);
    if (rank == 0 && status)
        fprintf(stderr, "heat: %s\n", h5ckpt_error_message(err));
    else if (rank == 0)
        printf("step %lld, time %.2f\n", (long long)step, block.time);
    h5ckpt_error_free(err);
    free(buffers);
    MPI_Comm_free(&block.grid);
    MPI_Finalize();
    return status != H5CKPT_OK;
}
