/* h5ckpt across machines, on MPI (pkg-config h5ckpt-mpi). docs/mpi.md has an example, and the costs.
 *
 * Every call is collective. All ranks give the same path, filters and renames, and see the same folder. Each
 * rank writes and reads its own data; only metadata crosses ranks. Every rank returns the same status and
 * message, and none hangs when another returns an error. MPI is called on the calling thread alone, through a
 * duplicate of the communicator whose errors are H5CKPT_ERR_IO. Once a call has seen MPI_THREAD_SINGLE, the
 * library starts no thread in this process.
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

/** As h5ckpt_save(), in h5ckpt's own format. The shards of all ranks together must tile each tensor. Nothing
 *  is written before that and the replicas have been checked. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_save(MPI_Comm comm, h5ckpt_graph *graph, const char *path,
                                         const h5ckpt_save_options *options, h5ckpt_error **err);
/** As h5ckpt_open() and h5ckpt_restore(). A mismatch on any rank changes nothing on any. A saved tensor is
 *  "unused" only if no rank takes it. A report holds its own rank's findings. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_restore(MPI_Comm comm, const char *path, h5ckpt_graph *graph,
                                            const h5ckpt_restore_options *options, h5ckpt_error **err);
/** A manager whose calls, all but path and skipped, are collective, with the same step on every rank; poll
 *  and wait only with H5CKPT_MANAGER_ASYNC. Rank 0's metric and retention rules count. A background save
 *  commits in the first poll after all ranks have written, or else in the next call that waits for it, or at
 *  the latest in MPI_Finalize(). The manager may be closed after that. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_manager_open(MPI_Comm comm, const char *dir,
                                                 const h5ckpt_manager_options *options, h5ckpt_manager **out,
                                                 h5ckpt_error **err);
/** h5ckpt_signals_take() for all ranks at once: *signal is the same on each, 0 if none had a signal. */
H5CKPT_API h5ckpt_status h5ckpt_mpi_signals_take(MPI_Comm comm, int *signal, h5ckpt_error **err);

#ifdef __cplusplus
}
#endif

#endif
