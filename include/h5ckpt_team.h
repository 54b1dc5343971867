/* Saving and restoring across processes, over any transport. Programs on MPI use h5ckpt_mpi.h, which is these
 * calls over a communicator; that header gives the rules that hold for both. */
#ifndef H5CKPT_TEAM_H
#define H5CKPT_TEAM_H

#include "h5ckpt.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* The process may have one thread only. From the first call that sees this, the library starts none, for
     * any purpose, and a background save writes before it returns. */
    H5CKPT_TEAM_NO_THREADS = 1 << 15
};

/** `size` processes that see one file system. Every rank makes the same calls to these three operations, in
 *  the same order, on its calling thread. Each returns false if the transport failed. */
typedef struct {
    uint32_t struct_size, flags;
    uint32_t rank, size;
    /* Copies rank `root`'s buffer to every other rank's. */
    bool (*broadcast)(void *user, void *buffer, size_t size, uint32_t root);
    /* Replaces each value with its maximum over all ranks. */
    bool (*maximum)(void *user, uint64_t *values, size_t count);
    /* Joins every rank's `mine`, in rank order, in rank 0's `all`. Rank r gives sizes[r] bytes. */
    bool (*gather)(void *user, const void *mine, void *all, const uint64_t *sizes);
    /* Optional: called when a manager that copied the team is closed. */
    void (*release)(void *user);
    void *user;
} h5ckpt_team;

H5CKPT_API h5ckpt_status h5ckpt_team_save(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                                          const h5ckpt_save_options *options, h5ckpt_error **err);
H5CKPT_API h5ckpt_status h5ckpt_team_restore(const h5ckpt_team *team, const char *path, h5ckpt_graph *graph,
                                             const h5ckpt_restore_options *options, h5ckpt_error **err);
/** As h5ckpt_mpi_manager_open(). `team` is copied; if this call fails, `release` is not called. All ranks or
 *  none must give H5CKPT_MANAGER_ASYNC. Without that flag, the close is local too. */
H5CKPT_API h5ckpt_status h5ckpt_team_manager_open(const h5ckpt_team *team, const char *dir,
                                                  const h5ckpt_manager_options *options, h5ckpt_manager **out,
                                                  h5ckpt_error **err);
/** For a transport that is about to end. Commits, collectively, the background save of every manager whose
 *  team has the `maximum` operation of `transport`; no other field is read. No other thread may be using
 *  those managers, and afterwards they can be closed without the transport. If a save fails, rank 0 writes a
 *  line to stderr, and the next wait or close returns the error on every rank. */
H5CKPT_API void h5ckpt_team_finalize(const h5ckpt_team *transport);
/** h5ckpt_signals_take() for all ranks at once: *signal is the same on each, 0 if none had a signal. */
H5CKPT_API h5ckpt_status h5ckpt_team_signals_take(const h5ckpt_team *team, int *signal, h5ckpt_error **err);

#ifdef __cplusplus
}
#endif

#endif
