/* Run under mpirun by mpi.c: `ranks VALUE FAULT` saves VALUE into a.h5 while rank 1 meets FAULT, then
 * restores. Each rank writes what it saw to the file "rank<n>". */
#include <h5ckpt_mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { PER_RANK = 1 << 22 };

static int values[PER_RANK];
static bool transport_fails, saw_threads;

/* Through MPI's profiling interface, so that it is MPI itself that meets an error. */
int MPI_Allreduce(const void *mine, void *all, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm)
{
    return PMPI_Allreduce(mine, all, count, type, transport_fails ? MPI_OP_NULL : operation, comm);
}

static int count_threads(void)
{
    struct stat about;
    return stat("/proc/self/task", &about) == 0 ? (int)about.st_nlink : 0;
}

static bool look_for_threads(void *threads_before, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    saw_threads |= count_threads() > *(int *)threads_before;
    return true;
}

static bool die_halfway(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    return done < total / 4 || raise(SIGKILL) != 0;
}

static void arrange(const char *fault, h5ckpt_save_options *options)
{
    if (!strcmp(fault, "kill"))
        options->progress = die_halfway;
    if (!strcmp(fault, "full") &&
        (signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) != 0))
        abort();
    if (!strcmp(fault, "signal") && raise(SIGUSR1) != 0)
        abort();
}

int main(int argc, char **argv)
{
    h5ckpt_status too_early = h5ckpt_mpi_save(MPI_COMM_WORLD, NULL, "a.h5", NULL, NULL);
    int rank, n_ranks, threading, signal_number = -1;
    bool is_single = argc == 3 && !strcmp(argv[2], "single");
    MPI_Init_thread(&argc, &argv, is_single ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    if (argc != 3 || too_early != H5CKPT_ERR_INVALID || h5ckpt_signals_watch(NULL, 0, NULL))
        abort();
    h5ckpt_graph *graph = h5ckpt_graph_new();
    h5ckpt_tensor shard = {.struct_size = sizeof shard,
                           .dtype = H5CKPT_I32,
                           .rank = 1,
                           .shape = (uint64_t[]){(uint64_t)n_ranks * PER_RANK},
                           .offset = (uint64_t[]){(uint64_t)rank * PER_RANK},
                           .extent = (uint64_t[]){PER_RANK},
                           .data = values};
    h5ckpt_bind_tensor(h5ckpt_root(graph), "values", &shard);
    values[PER_RANK - 1] = (int)strtol(argv[1], NULL, 10);

    h5ckpt_save_options options = {.struct_size = sizeof options, .threads = 1};
    int threads_before = count_threads();
    if (is_single || !strcmp(argv[2], "workers"))
        options = (h5ckpt_save_options){sizeof options, .threads = 2, .progress = look_for_threads,
                                        .user = &threads_before};
    transport_fails = !strcmp(argv[2], "transport");
    if (rank == 1)
        arrange(argv[2], &options);
    h5ckpt_error *err = NULL;
    h5ckpt_status saved = h5ckpt_mpi_save(MPI_COMM_WORLD, graph, "a.h5", &options, &err);
    values[PER_RANK - 1] = 0;
    transport_fails = false;
    h5ckpt_status restored = h5ckpt_mpi_restore(MPI_COMM_WORLD, "a.h5", graph, NULL, NULL);
    h5ckpt_mpi_signals_take(MPI_COMM_WORLD, &signal_number, NULL);

    char name[32];
    snprintf(name, sizeof name, "rank%d", rank);
    FILE *report = fopen(name, "w");
    if (!report)
        abort();
    fprintf(report, "%s %s value %d signal %d errno %d %s %s", h5ckpt_status_name(saved),
            h5ckpt_status_name(restored), values[PER_RANK - 1], signal_number, h5ckpt_error_errno(err),
            saw_threads ? "with threads" : "alone", h5ckpt_error_message(err));
    fclose(report);
    h5ckpt_error_free(err);
    h5ckpt_graph_free(graph);
    MPI_Finalize();
    return 0;
}
