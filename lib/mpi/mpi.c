/* A communicator as an h5ckpt_team. Nothing here allocates, so no rank can fail alone. */
#include "h5ckpt_mpi.h"

#include "h5ckpt_team.h"

#include <stdatomic.h>
#include <string.h>

/* MPI counts are ints. */
enum { MOST_AT_ONCE = 1 << 27 };

/* The communicator travels in `user` as its Fortran handle, which is an integer in every MPI. */
static MPI_Comm comm_of(void *user)
{
    return MPI_Comm_f2c((MPI_Fint)(intptr_t)user);
}

static int next_count(uint64_t total, uint64_t done)
{
    return total - done < MOST_AT_ONCE ? (int)(total - done) : MOST_AT_ONCE;
}

static bool broadcast(void *user, void *buffer, size_t size, uint32_t root)
{
    for (size_t done = 0; done < size; done += MOST_AT_ONCE) {
        if (MPI_Bcast((char *)buffer + done, next_count(size, done), MPI_BYTE, (int)root, comm_of(user)) !=
            MPI_SUCCESS)
            return false;
    }
    return true;
}

/* Turns the order of unsigned values into that of signed ones, and back. */
static void flip_top_bits(uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] ^= UINT64_C(1) << 63;
}

/* MPICH compares unsigned values as if they were signed. */
static bool maximum(void *user, uint64_t *values, size_t count)
{
    bool succeeded = true;
    flip_top_bits(values, count);
    for (size_t done = 0; succeeded && done < count; done += MOST_AT_ONCE)
        succeeded = MPI_Allreduce(MPI_IN_PLACE, values + done, next_count(count, done), MPI_INT64_T, MPI_MAX,
                                  comm_of(user)) == MPI_SUCCESS;
    flip_top_bits(values, count);
    return succeeded;
}

static bool send_to_leader(MPI_Comm comm, const char *bytes, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += MOST_AT_ONCE) {
        if (MPI_Send(bytes + done, next_count(size, done), MPI_BYTE, 0, 0, comm) != MPI_SUCCESS)
            return false;
    }
    return true;
}

static bool receive_from(MPI_Comm comm, int rank, char *bytes, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += MOST_AT_ONCE) {
        if (MPI_Recv(bytes + done, next_count(size, done), MPI_BYTE, rank, 0, comm, MPI_STATUS_IGNORE) !=
            MPI_SUCCESS)
            return false;
    }
    return true;
}

/* MPI_Gatherv would need arrays of int offsets, and so an allocation and a limit of 2 GiB. */
static bool gather(void *user, const void *mine, void *all, const uint64_t *sizes)
{
    MPI_Comm comm = comm_of(user);
    int rank, n_ranks;
    if (MPI_Comm_rank(comm, &rank) != MPI_SUCCESS || MPI_Comm_size(comm, &n_ranks) != MPI_SUCCESS)
        return false;
    if (rank)
        return send_to_leader(comm, mine, sizes[rank]);
    char *next = (char *)memcpy(all, mine, sizes[0]) + sizes[0];
    for (int sender = 1; sender < n_ranks; next += sizes[sender++]) {
        if (!receive_from(comm, sender, next, sizes[sender]))
            return false;
    }
    return true;
}

static bool mpi_is_running(void)
{
    int initialized = 0, finalized = 1;
    return MPI_Initialized(&initialized) == MPI_SUCCESS && MPI_Finalized(&finalized) == MPI_SUCCESS &&
           initialized && !finalized;
}

static void release(void *user)
{
    if (!mpi_is_running())
        return;
    MPI_Comm comm = comm_of(user);
    MPI_Comm_free(&comm);
}

/* A duplicate inherits the program's error handler, which by default ends the job. */
static bool duplicate(MPI_Comm comm, MPI_Comm *own)
{
    if (MPI_Comm_dup(comm, own) != MPI_SUCCESS)
        return false;
    if (MPI_Comm_set_errhandler(*own, MPI_ERRORS_RETURN) == MPI_SUCCESS)
        return true;
    MPI_Comm_free(own);
    return false;
}

static int commit_saves(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    h5ckpt_team_finalize(&(h5ckpt_team){.struct_size = sizeof(h5ckpt_team), .maximum = maximum});
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while all of MPI still works. A second
 * attribute, from threads that race here, does no harm. */
static bool watch_for_finalize(void)
{
    static atomic_bool is_watched;
    int key;
    if (!is_watched &&
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, commit_saves, &key, NULL) == MPI_SUCCESS) {
        if (MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) == MPI_SUCCESS)
            is_watched = true;
        MPI_Comm_free_keyval(&key);
    }
    return is_watched;
}

/* Without a usable communicator the team has no ranks, which the core refuses. */
static h5ckpt_team team_of(MPI_Comm comm)
{
    h5ckpt_team team = {.struct_size = sizeof team,
                        .broadcast = broadcast,
                        .maximum = maximum,
                        .gather = gather,
                        .release = release};
    int rank, n_ranks, between_groups, threading;
    MPI_Comm own;
    if (mpi_is_running() && watch_for_finalize() && comm != MPI_COMM_NULL &&
        MPI_Comm_test_inter(comm, &between_groups) == MPI_SUCCESS && !between_groups &&
        MPI_Comm_rank(comm, &rank) == MPI_SUCCESS && MPI_Comm_size(comm, &n_ranks) == MPI_SUCCESS &&
        MPI_Query_thread(&threading) == MPI_SUCCESS && duplicate(comm, &own)) {
        team.flags = threading == MPI_THREAD_SINGLE ? H5CKPT_TEAM_NO_THREADS : 0;
        team.rank = (uint32_t)rank;
        team.size = (uint32_t)n_ranks;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced */
        team.user = (void *)(intptr_t)MPI_Comm_c2f(own);
    }
    return team;
}

static h5ckpt_status disband(const h5ckpt_team *team, h5ckpt_status status)
{
    if (team->size)
        release(team->user);
    return status;
}

h5ckpt_status h5ckpt_mpi_save(MPI_Comm comm, h5ckpt_graph *graph, const char *path,
                              const h5ckpt_save_options *options, h5ckpt_error **err)
{
    h5ckpt_team team = team_of(comm);
    return disband(&team, h5ckpt_team_save(&team, graph, path, options, err));
}

h5ckpt_status h5ckpt_mpi_restore(MPI_Comm comm, const char *path, h5ckpt_graph *graph,
                                 const h5ckpt_restore_options *options, h5ckpt_error **err)
{
    h5ckpt_team team = team_of(comm);
    return disband(&team, h5ckpt_team_restore(&team, path, graph, options, err));
}

h5ckpt_status h5ckpt_mpi_manager_open(MPI_Comm comm, const char *dir, const h5ckpt_manager_options *options,
                                      h5ckpt_manager **out, h5ckpt_error **err)
{
    h5ckpt_team team = team_of(comm);
    h5ckpt_status status = h5ckpt_team_manager_open(&team, dir, options, out, err);
    return status ? disband(&team, status) : H5CKPT_OK;
}

h5ckpt_status h5ckpt_mpi_signals_take(MPI_Comm comm, int *signal, h5ckpt_error **err)
{
    h5ckpt_team team = team_of(comm);
    return disband(&team, h5ckpt_team_signals_take(&team, signal, err));
}
