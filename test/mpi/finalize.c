/* Run under mpirun by mpi.c: `finalize ENDING` has two managers save step 5 in the background, and then ends
 * without having waited. Its status is 0 if the calls returned what they should. */
#include <h5ckpt_mpi.h>

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Through MPI's profiling interface. MPICH would get an unsigned maximum wrong. */
int MPI_Allreduce(const void *mine, void *all, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm)
{
    if (type != MPI_INT64_T)
        abort();
    return PMPI_Allreduce(mine, all, count, type, operation, comm);
}

int main(int argc, char **argv)
{
    static int values[1 << 18];
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    h5ckpt_graph *graph = h5ckpt_graph_new();
    H5CKPT_BIND(h5ckpt_root(graph), "values", values, 1 << 18);
    h5ckpt_manager *managers[2];
    for (int i = 0; i < 2; i++) {
        h5ckpt_save_options save = {sizeof save, i ? H5CKPT_SAVE_COMPRESS : 0};
        h5ckpt_manager_options options = {sizeof options, H5CKPT_MANAGER_ASYNC, .save = &save};
        if (argc != 2 ||
            h5ckpt_mpi_manager_open(MPI_COMM_WORLD, i ? "b" : "a", &options, &managers[i], NULL) ||
            h5ckpt_manager_save(managers[i], graph, 5, NULL, NULL))
            abort();
    }
    h5ckpt_graph_free(graph);
    if (!strcmp(argv[1], "exit"))
        return 0;
    bool fails = !strcmp(argv[1], "fail");
    if (fails)
        (void)mkdir("a/ckpt-5.h5", 0700);
    MPI_Finalize();
    if (!strcmp(argv[1], "kill"))
        _exit(0);
    return (h5ckpt_manager_close(managers[0], NULL) != H5CKPT_OK) != fails ||
           h5ckpt_manager_close(managers[1], NULL);
}
