/* h5ckpt across machines, on MPI (pkg-config h5ckpt-mpi). docs/mpi.md has an example, and the costs.
 *
 * Every call is collective. All ranks give the same path, filters and renames, and see the same folder.
 * Rank 0 checks that it sees every part before it commits. Every rank returns the status and message of the
 * lowest rank that failed, and none hangs when another returns an error.
 *
 * MPI is called on the calling thread alone, through a duplicate of the communicator. Only the duplication
 * runs under the program's error handler. Any later error of MPI's is H5CKPT_ERR_IO, on the ranks that MPI
 * tells. Unless `threads` is set, the ranks of a machine share out its cores or its cgroup quota. Once a call
 * has seen MPI_THREAD_SINGLE, the library starts no thread in this process.
 *
 * Ranks may hold different nodes, and shards of the same tensor. A tensor that is bound whole on several
 * ranks is a replica: it is stored once, and copies that differ are H5CKPT_ERR_REPLICA. A string tensor is
 * always whole. The checkpoint is an ordinary one, which any number of ranks, or h5ckpt_open(), can read. */
#ifndef H5CKPT_MPI_H
#define H5CKPT_MPI_H

#include "h5ckpt.h"

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/** As h5ckpt_save(), in h5ckpt's own format. The shards of all ranks together must cover each tensor exactly
 *  once, or the status is H5CKPT_ERR_SHARD_OVERLAP or H5CKPT_ERR_SHARD_GAP. Ranks that disagree on a tensor's
 *  shape, type or sharding get H5CKPT_ERR_SHAPE, H5CKPT_ERR_DTYPE or H5CKPT_ERR_STORAGE_KIND. Nothing is
 *  written before these and the replicas have been checked. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_save(MPI_Comm comm, h5ckpt_graph *graph, const char *path,
                                         const h5ckpt_save_options *options, h5ckpt_error **err);
/** As h5ckpt_open() and h5ckpt_restore(). After a mismatch on any rank, or if a part is missing, no rank's
 *  memory has changed. A saved tensor is "unused" only if no rank takes it. A report holds its own rank's
 *  findings. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_restore(MPI_Comm comm, const char *path, h5ckpt_graph *graph,
                                            const h5ckpt_restore_options *options, h5ckpt_error **err);
/** Opens a manager whose calls are collective, with the same step on every rank. h5ckpt_manager_path() and
 *  h5ckpt_manager_skipped() are local, and so are poll and wait without H5CKPT_MANAGER_ASYNC. Rank 0's metric
 *  and retention rules count.
 *
 *  * A background save commits in the first poll after all ranks have written, or else in the next call that
 *  waits for it, or at the latest in MPI_Finalize(). If it fails there, rank 0 writes a line to stderr. The
 *  manager may be closed after MPI_Finalize(), and the close returns that failure. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_manager_open(MPI_Comm comm, const char *dir,
                                                 const h5ckpt_manager_options *options, h5ckpt_manager **out,
                                                 h5ckpt_error **err);
/** h5ckpt_signals_take() for all ranks at once: *signal is the same on each, 0 if none had a signal. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_signals_take(MPI_Comm comm, int *signal, h5ckpt_error **err);

#ifdef __cplusplus
}
#endif

#endif
