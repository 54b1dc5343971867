/* Each rank saves its own element of a tensor, and restores all of it. */
#include <h5ckpt_mpi.h>

#include <stdio.h>

int main(void)
{
    int rank, all[2] = {0};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int mine = 10 + rank;
    h5ckpt_graph *shard = h5ckpt_graph_new(), *whole = h5ckpt_graph_new();
    h5ckpt_tensor box = {.struct_size = sizeof box,
                         .dtype = H5CKPT_I32,
                         .rank = 1,
                         .shape = (uint64_t[]){2},
                         .offset = (uint64_t[]){(uint64_t)rank},
                         .extent = (uint64_t[]){1},
                         .data = &mine};
    h5ckpt_bind_tensor(h5ckpt_root(shard), "field", &box);
    H5CKPT_BIND(h5ckpt_root(whole), "field", all, 2);

    h5ckpt_error *err = NULL;
    bool failed = h5ckpt_mpi_save(MPI_COMM_WORLD, shard, "field.h5", NULL, &err) ||
                  h5ckpt_mpi_restore(MPI_COMM_WORLD, "field.h5", whole, NULL, &err);
    if (failed)
        fprintf(stderr, "%s\n", h5ckpt_error_message(err));
    else if (rank == 0)
        printf("%d %d\n", all[0], all[1]);
    h5ckpt_error_free(err);
    h5ckpt_graph_free(whole);
    h5ckpt_graph_free(shard);
    MPI_Finalize();
    return failed;
}
