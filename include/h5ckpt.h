/* h5ckpt: a checkpoint store for C programs, on HDF5. This header is the API reference.
 *
 * Errors. A call that can fail returns a status; the numbers never change. Its `err` is NULL or points to
 * NULL, is set only on failure, and is released with h5ckpt_error_free(). An error that is already there is
 * kept, so set the pointer back to NULL before using it again. The library never exits or aborts. It prints
 * only when a background save fails as the program ends, and no call is left to return the error.
 *
 * Options. NULL means defaults. A struct that begins with `struct_size` needs it set to its sizeof; zero is
 * the default of every other field. Each family of flags has its own bits, and a foreign bit is refused.
 *
 *     h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_ALLOW_UNUSED};
 *
 * Ownership. Arguments are borrowed for the call, except the memory that a graph binds. Functions that free
 * accept NULL.
 *
 * Threads. Threads may share an h5ckpt_file. A graph, saver or manager is used by one thread at a time.
 * Callbacks run one at a time, on the calling thread, except a device driver's. Unless libhdf5 was built
 * thread-safe (Debian's Open MPI build is not), no other thread of the program may use HDF5 during a call
 * that saves, verifies, or reads an HDF5 file that is not sealed. Concurrent calls to h5ckpt itself are safe
 * with any libhdf5.
 *
 * Files. Wherever a call takes the path of a file or folder, it takes s3://bucket/key too. h5ckpt_open()
 * also takes https:// and http:// URLs. Reading an object that was replaced since it was opened is
 * H5CKPT_ERR_IO with the errno ESTALE. docs/buckets.md has the settings.
 *
 * Names, paths and keys. A name is raw: any bytes but NUL. A path joins escaped names with '/', and a key is
 * a tensor's path. "Keys and patterns" in docs/guide.md gives the rules for escapes, wildcards and dotted
 * names such as "h.0.attn.weight". Extra slashes in a path are ignored. A dotted name that matches two items
 * is H5CKPT_ERR_DUPLICATE, or NULL from a call that has no status. Metadata that is named "<tensor>/<name>",
 * or on the root "<path>/<name>", is filtered along with that tensor or node.
 *
 * Terms. A file is sealed if no other program has changed its structure since h5ckpt wrote it. A part is a
 * file of values beside a checkpoint's main file. Tensors are tied if they are stored once under several
 * names. A file's catalog is its list of nodes and tensors, without their values. */
#ifndef H5CKPT_H
#define H5CKPT_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define H5CKPT_VERSION_MAJOR 1
#define H5CKPT_VERSION_MINOR 2
#define H5CKPT_VERSION_PATCH 0

#if defined(__GNUC__)
#define H5CKPT_API __attribute__((visibility("default")))
#define H5CKPT_PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#else
#define H5CKPT_API
#define H5CKPT_PRINTF(format_index)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct h5ckpt_graph h5ckpt_graph; /* the program's objects; owns its nodes */
typedef struct h5ckpt_node h5ckpt_node;   /* a node of a graph or of a file */
typedef struct h5ckpt_entry h5ckpt_entry; /* a tensor of a node: its name, dtype and shape */
typedef struct h5ckpt_file h5ckpt_file;   /* an open checkpoint */
typedef struct h5ckpt_error h5ckpt_error;
typedef struct h5ckpt_report h5ckpt_report;
typedef struct h5ckpt_device h5ckpt_device;
typedef struct h5ckpt_saver h5ckpt_saver;
typedef struct h5ckpt_manager h5ckpt_manager;
typedef int64_t h5ckpt_id; /* a node's id in one file; the root is 0 */

/* Input past one of these is refused with H5CKPT_ERR_LIMIT. */
#define H5CKPT_MAX_RANK 32
#define H5CKPT_MAX_DEPTH 1024       /* edges from the root to a node */
#define H5CKPT_MAX_NAME_BYTES 16384 /* a raw name */
#define H5CKPT_MAX_PATH_BYTES 65536 /* a node's path */
#define H5CKPT_MAX_COUNT 50000000   /* nodes, or tensors, in one checkpoint */

/* ---- Statuses and errors ---- */

typedef enum {
    H5CKPT_OK = 0,
    H5CKPT_ERR_INVALID,     /* a bad argument */
    H5CKPT_ERR_NOMEM,       /* out of memory */
    H5CKPT_ERR_IO,          /* a system call failed: see h5ckpt_error_errno() */
    H5CKPT_ERR_NOT_FOUND,   /* no such file or key; a pattern or rename that matches nothing */
    H5CKPT_ERR_DUPLICATE,   /* a name, or with H5CKPT_SAVE_NO_REPLACE a file, is taken */
    H5CKPT_ERR_FORMAT,      /* not a checkpoint, or a malformed one */
    H5CKPT_ERR_TOO_NEW,     /* the file needs a later release */
    H5CKPT_ERR_UNSUPPORTED, /* a type or feature that h5ckpt or the output format lacks, or refuses */
    H5CKPT_ERR_LIMIT,       /* past a stated limit */
    H5CKPT_ERR_CHECKSUM,    /* not what was saved: changed, damaged, cut short, or a part is gone */
    H5CKPT_ERR_CANCELLED,   /* a progress callback said stop */
    H5CKPT_ERR_RANGE,       /* a finite value does not fit the type it is cast to */
    H5CKPT_ERR_NOT_FINITE,  /* NaN or infinity, with H5CKPT_SAVE_REQUIRE_FINITE */
    /* The program and the checkpoint disagree. */
    H5CKPT_ERR_NO_SUCH_NODE,  /* the id is not in the checkpoint */
    H5CKPT_ERR_WRONG_NODE,    /* the target's path leads to another id */
    H5CKPT_ERR_NO_TENSORS,    /* the target has tensors, the saved node none */
    H5CKPT_ERR_TENSOR_COUNT,  /* the target and the saved node have different numbers of tensors */
    H5CKPT_ERR_MISSING,       /* the program has a tensor that the checkpoint lacks */
    H5CKPT_ERR_UNUSED,        /* the checkpoint has a tensor that the program lacks */
    H5CKPT_ERR_SHAPE,         /* the shapes differ */
    H5CKPT_ERR_DTYPE,         /* the types differ */
    H5CKPT_ERR_ALIAS,         /* different values are bound for the same memory */
    H5CKPT_ERR_STORAGE_KIND,  /* one side is sharded, and the other is whole */
    H5CKPT_ERR_SHARD_OVERLAP, /* two shards share an element */
    H5CKPT_ERR_SHARD_GAP,     /* no shard holds an element */
    H5CKPT_ERR_REPLICA,       /* ranks hold different copies of one tensor */
    /* A device has failed. */
    H5CKPT_ERR_DEVICE /* the message has the driver's text */
} h5ckpt_status;

/** The running library's version, as "1.2.0". */
H5CKPT_API const char *h5ckpt_version(void);
/** The enumerator's own name, as "H5CKPT_ERR_SHAPE". */
H5CKPT_API const char *h5ckpt_status_name(h5ckpt_status status);
/** Names the file, the key, and what was expected and found; it may span lines, and is safe to print to a
 *  terminal. It lives as long as `err`. NULL gives "". */
H5CKPT_API const char *h5ckpt_error_message(const h5ckpt_error *err);
/** The errno of the system call that failed, or 0. */
H5CKPT_API int h5ckpt_error_errno(const h5ckpt_error *err);
H5CKPT_API void h5ckpt_error_free(h5ckpt_error *err);

/* Calls that take `out` and `capacity` work as snprintf does: they write what fits, end it with a NUL, and
 * return the full length. */

/** Copies `size` bytes of untrusted text, with control characters and invalid UTF-8 written as \xNN. */
H5CKPT_API size_t h5ckpt_printable(const void *text, size_t size, char *out, size_t capacity);

/* ---- Types ---- */

typedef enum {
    H5CKPT_DTYPE_NONE = 0, /* a saved type that h5ckpt does not know */
    H5CKPT_BOOL = 1,
    H5CKPT_I8,
    H5CKPT_I16,
    H5CKPT_I32,
    H5CKPT_I64,
    H5CKPT_U8,
    H5CKPT_U16,
    H5CKPT_U32,
    H5CKPT_U64,
    H5CKPT_F8E4M3, /* the "fn" variant: no infinity, largest value 448 */
    H5CKPT_F8E5M2,
    H5CKPT_F16,
    H5CKPT_BF16,
    H5CKPT_F32,
    H5CKPT_F64,
    H5CKPT_C64,
    H5CKPT_C128,
    H5CKPT_STRING,     /* elements are h5ckpt_bytes; NULs allowed */
    H5CKPT_F8E4M3FNUZ, /* no infinity and no -0; 0x80 is NaN; largest value 240 */
    H5CKPT_F8E5M2FNUZ, /* likewise; largest value 57344 */
    H5CKPT_F8E8M0,     /* a scale: 2 to the power of (byte - 127); 0xff is NaN */
    H5CKPT_F4E2M1X2    /* an element is a byte of two 4-bit floats, the first in its low bits */
} h5ckpt_dtype;

typedef struct {
    const void *data;
    size_t size;
} h5ckpt_bytes;

/** "f32", "bf16", "string" and so on; NULL for a value that is no dtype. */
H5CKPT_API const char *h5ckpt_dtype_name(h5ckpt_dtype dtype);
/** The reverse; H5CKPT_DTYPE_NONE for an unknown name. */
H5CKPT_API h5ckpt_dtype h5ckpt_dtype_from_name(const char *name);
/** Bytes of one element in memory; 0 for a value that is no dtype. */
H5CKPT_API size_t h5ckpt_dtype_size(h5ckpt_dtype dtype);

/** Splits a key after its ".ATTRIBUTES/" segment: key[0, *prefix_length) is all up to and including it, and
 *  *name points at the rest, which may be empty. H5CKPT_ERR_INVALID if it has no such segment. */
H5CKPT_API h5ckpt_status h5ckpt_key_split(const char *key, size_t *prefix_length, const char **name);

/** Whether a pattern matches a node's path, or a tensor's key. Dots and slashes stand for each other only if
 *  the pattern has a dot that is not part of an escape. False too if memory runs out. */
H5CKPT_API bool h5ckpt_pattern_matches(const char *pattern, const char *path);

/* ---- Describe the program's state once; the same graph serves save and restore ----
 *
 * Memory is borrowed, and must be valid whenever the graph is saved or restored. Building errors are sticky:
 * these calls accept a NULL node or graph, and every later save and restore of the graph returns the first
 * error, so a program checks once. */

/** NULL if memory runs out. */
H5CKPT_API h5ckpt_graph *h5ckpt_graph_new(void);
H5CKPT_API void h5ckpt_graph_free(h5ckpt_graph *graph);
/** The graph's first building error, or H5CKPT_OK. */
H5CKPT_API h5ckpt_status h5ckpt_graph_status(const h5ckpt_graph *graph, h5ckpt_error **err);
H5CKPT_API h5ckpt_node *h5ckpt_root(h5ckpt_graph *graph);
/** Finds or adds a child. Children keep the order in which they were added. NULL on failure. */
H5CKPT_API h5ckpt_node *h5ckpt_child(h5ckpt_node *parent, const char *name);
/** Likewise for every node along a path: h5ckpt_at(root, "model/h/%d", i). */
H5CKPT_API h5ckpt_node *h5ckpt_at(h5ckpt_node *from, const char *path_format, ...) H5CKPT_PRINTF(2);
/** Adds one more edge to a node of the same graph: sharing, or a cycle. */
H5CKPT_API h5ckpt_status h5ckpt_link(h5ckpt_node *parent, const char *name, h5ckpt_node *existing);
/** Sets or replaces a text that is saved with the node; both strings are copied. A restore leaves a graph's
 *  metadata alone: read the saved text from the file's node. */
H5CKPT_API h5ckpt_status h5ckpt_set_metadata(h5ckpt_node *node, const char *name, const char *value);

/** Binds a C-order array; rank 0 is a scalar. `shape` is copied. `data` may be NULL only if there are no
 *  elements. Binding a name twice is H5CKPT_ERR_DUPLICATE. Two bindings of the same memory are stored
 *  once. */
H5CKPT_API h5ckpt_status h5ckpt_bind(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype, void *data,
                                     size_t rank, const uint64_t *shape);
/** The same for `data` in an array of `size` bytes, or SIZE_MAX if that is not known. A shape that needs
 *  more, or a scalar in an array of several elements, is H5CKPT_ERR_INVALID. The macros of h5ckpt_bind.h
 *  find the size themselves. */
H5CKPT_API h5ckpt_status h5ckpt_bind_sized(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype,
                                           void *data, size_t size, size_t rank, const uint64_t *shape);
/** Binds text or bytes whose length the checkpoint decides. A restore points *value at NUL-terminated memory
 *  that lives until this binding is next restored or the graph is freed. The same holds for the elements of
 *  any H5CKPT_STRING tensor. */
H5CKPT_API h5ckpt_status h5ckpt_bind_bytes(h5ckpt_node *node, const char *name, h5ckpt_bytes *value);
/** Binds a tensor that is served from the file: a restore checks it as any other, then sets *pointer as
 *  h5ckpt_map() would, or to a converted copy with H5CKPT_ALLOW_CAST. With H5CKPT_NO_VERIFY it touches no
 *  page. The memory lives until this binding is next restored or removed, or the graph is freed; from a file
 *  in memory or behind callbacks, only until h5ckpt_close(). A save reads through *pointer. */
H5CKPT_API h5ckpt_status h5ckpt_bind_mapped(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype,
                                            const void **pointer, size_t rank, const uint64_t *shape);

enum {
    /* `shape` is this rank's, perhaps with no rows. A collective save or restore joins the ranks' rows along
     * axis 0, in rank order; the entry then has the whole shape. Not for scalars, strings or shards. */
    H5CKPT_TENSOR_RAGGED = 1 << 9,
    H5CKPT_TENSOR_TIED_BY_USER = 1 << 10, /* tied to bindings with the same `get`, `user` and layout */
    H5CKPT_TENSOR_OPTIONAL = 1 << 12,     /* a checkpoint may lack it */
    H5CKPT_TENSOR_READ_ONLY = 1 << 13,    /* saved, but skipped by a restore */
    H5CKPT_TENSOR_REPLACE = 1 << 14,      /* takes the place of an earlier binding, and of all its shards */
    /* `get` and `set` stand for plain memory, so a call may span the gaps between strided elements, as a
     * device's copies do. A restore then reads the gaps and writes them back: nothing else may change them
     * meanwhile. */
    H5CKPT_TENSOR_SPAN_GAPS = 1 << 19
};

/** The general form of a binding; every feature combines with every other. The arrays are copied. */
typedef struct {
    uint32_t struct_size, flags;
    h5ckpt_dtype dtype;
    uint32_t rank;
    const uint64_t *shape; /* of the whole tensor */
    /* A shard: the box of `shape` held here, which may be empty. Bind the name again for more boxes. Boxes
     * must not overlap, and for a save they must cover the tensor. */
    const uint64_t *offset, *extent;
    const int64_t *strides; /* in elements; NULL is C order. Transposes, padding, ghost cells */
    void *data;             /* the first element of the tensor, or of the box */
    /* In place of `data`, as for a computed tensor: copy `size` bytes out of or into what `data` would point
     * at, `offset` bytes in. Calls cover only elements, at most 8 MiB each, and come in any order. Return
     * H5CKPT_OK, or the status for the save or restore to fail with. Strides must not be negative. */
    h5ckpt_status (*get)(void *user, uint64_t offset, void *buffer, size_t size);
    h5ckpt_status (*set)(void *user, uint64_t offset, const void *buffer, size_t size);
    void *user;
    /* In place of `data`, for a device's memory: the first element lies at byte `address` of `buffer`. If the
     * device has one address space, `buffer` is NULL and `address` must not be 0. The device is borrowed, as
     * memory is. Not for strings, and strides must not be negative. */
    h5ckpt_device *device;
    void *buffer;
    uint64_t address;
} h5ckpt_tensor;

H5CKPT_API h5ckpt_status h5ckpt_bind_tensor(h5ckpt_node *node, const char *name, const h5ckpt_tensor *tensor);
/** Removes a binding. H5CKPT_ERR_NOT_FOUND, which is not sticky, if there is none. */
H5CKPT_API h5ckpt_status h5ckpt_unbind(h5ckpt_node *node, const char *name);

/** For an object whose pointers or sizes change. Any hook may be NULL. The first two may bind, unbind and add
 *  children, on their node and below it. A status other than H5CKPT_OK fails the save or restore. */
typedef struct {
    uint32_t struct_size, flags;
    /* Once per save, before anything is read. */
    h5ckpt_status (*before_save)(void *user, h5ckpt_node *node);
    /* Once per restore (a dry run too), before validation, with the saved node or NULL if there is none.
     * Allocate and bind here, but keep the present state: the restore may yet be refused. */
    h5ckpt_status (*before_restore)(void *user, h5ckpt_node *node, const h5ckpt_node *saved);
    /* Once the whole restore has succeeded, if there was a saved node; later nodes come first. */
    void (*after_restore)(void *user, h5ckpt_node *node);
    void *user;
} h5ckpt_hooks;

/** Copies `hooks`; NULL removes them. */
H5CKPT_API h5ckpt_status h5ckpt_node_set_hooks(h5ckpt_node *node, const h5ckpt_hooks *hooks);

/* ---- Devices ----
 *
 * h5ckpt_cuda.h and h5ckpt_opencl.h make a device in one call; docs/devices.md has the rules. A save or
 * restore sees all work that the program has queued, and its copies have ended when it returns, also on
 * failure. Only a background save leaves them in flight. */

/** How to reach a device. A callback returns 0, or the vendor's code for a failure, which leaves nothing in
 *  flight. `begin` and `fence` run on the calling thread; the others on any, several at once. None may call
 *  h5ckpt. */
typedef struct {
    uint32_t struct_size, flags;
    /* Each copy goes to or from staging memory. This pins the library's pages at *memory, or points *memory
     * at pinned ones of its own, aligned to 64 bytes. *handle is the driver's own. */
    int (*pin)(void *user, void **memory, size_t size, void **handle);
    void (*unpin)(void *user, void *memory, void *handle);
    int (*begin)(void *user); /* later copies must wait for the work that the program has queued */
    int (*fence)(void *user); /* the program's later work must wait for the copies that have been started */
    /* These start a copy, and set *event. Copies may end in any order. */
    int (*download)(void *user, void *buffer, uint64_t address, void *to, size_t size, void **event);
    int (*upload)(void *user, void *buffer, uint64_t address, const void *from, size_t size, void **event);
    int (*wait)(void *user, void *event);         /* until its copy has ended; once for each event */
    const char *(*explain)(void *user, int code); /* the vendor's text */
    void (*close)(void *user);                    /* optional; the last call */
    void *user;
} h5ckpt_driver;

/** Copies `driver`. The device keeps at most 128 MB of staging memory from call to call. On failure *out is
 *  NULL, and `close` is not called. */
H5CKPT_API h5ckpt_status h5ckpt_device_new(const h5ckpt_driver *driver, h5ckpt_device **out,
                                           h5ckpt_error **err);
/** A saver or manager that has saved from the device may keep it open until it is closed itself. */
H5CKPT_API void h5ckpt_device_free(h5ckpt_device *device);
/** After a background save with H5CKPT_SAVE_NO_FENCE, makes the work that the program queues from now on wait
 *  for the save's copies. It does not block, and costs nothing if there are none. */
H5CKPT_API h5ckpt_status h5ckpt_device_fence(h5ckpt_device *device, h5ckpt_error **err);

/* ---- Walk a graph or a file ----
 *
 * These accept NULL and indexes past the end, and then give NULL or 0 (an id of -1). Results live as long as
 * the graph or file, or until the binding or metadata is replaced or removed. A file's nodes cannot be
 * changed. */

/** The id of a file's node; -1 for a graph's, which has none until it is in a file. */
H5CKPT_API h5ckpt_id h5ckpt_node_id(const h5ckpt_node *node);
/** In a file, the first path that a breadth-first walk finds; in a graph, where the node was added. */
H5CKPT_API size_t h5ckpt_node_path(const h5ckpt_node *node, char *out, size_t capacity);
H5CKPT_API size_t h5ckpt_child_count(const h5ckpt_node *node);
H5CKPT_API const char *h5ckpt_child_name(const h5ckpt_node *node, size_t i);
H5CKPT_API h5ckpt_node *h5ckpt_child_at(const h5ckpt_node *node, size_t i);
/** Follows a path from `node`, adding nothing. */
H5CKPT_API h5ckpt_node *h5ckpt_find_child(const h5ckpt_node *node, const char *path);

H5CKPT_API size_t h5ckpt_metadata_count(const h5ckpt_node *node);
H5CKPT_API const char *h5ckpt_metadata_name(const h5ckpt_node *node, size_t i);
H5CKPT_API const char *h5ckpt_metadata(const h5ckpt_node *node, const char *name);

H5CKPT_API size_t h5ckpt_entry_count(const h5ckpt_node *node);
H5CKPT_API const h5ckpt_entry *h5ckpt_entry_at(const h5ckpt_node *node, size_t i);
/** Follows a key from `node`: "weight", or "fc1/weight". */
H5CKPT_API const h5ckpt_entry *h5ckpt_find_entry(const h5ckpt_node *node, const char *key);

H5CKPT_API const char *h5ckpt_entry_name(const h5ckpt_entry *entry);
H5CKPT_API size_t h5ckpt_entry_key(const h5ckpt_entry *entry, char *out, size_t capacity);
/** The name as the file's own format spells it, such as "h.0.attn.weight". */
H5CKPT_API size_t h5ckpt_entry_source_key(const h5ckpt_entry *entry, char *out, size_t capacity);
H5CKPT_API h5ckpt_dtype h5ckpt_entry_dtype(const h5ckpt_entry *entry);
H5CKPT_API size_t h5ckpt_entry_rank(const h5ckpt_entry *entry);
H5CKPT_API const uint64_t *h5ckpt_entry_shape(const h5ckpt_entry *entry);
H5CKPT_API uint64_t h5ckpt_entry_elements(const h5ckpt_entry *entry);
/** Bytes of the saved values. A string array counts 8 for each length. */
H5CKPT_API uint64_t h5ckpt_entry_size(const h5ckpt_entry *entry);
/** The same, less what H5CKPT_SAVE_COMPRESS has saved. */
H5CKPT_API uint64_t h5ckpt_entry_stored_size(const h5ckpt_entry *entry);
/** The first of the file's tensors that `entry` is tied to. NULL if `entry` is not tied, or is itself the
 *  first. */
H5CKPT_API const h5ckpt_entry *h5ckpt_entry_tied_to(const h5ckpt_entry *entry);
/** The rows of a file's tensor that `rank` of `n_ranks` should bind with H5CKPT_TENSOR_RAGGED. If `n_ranks`
 *  ranks saved the tensor in shards, this is the number that `rank` saved; otherwise, or after a conversion,
 *  it is an even share. 0 for NULL, a scalar, or a `rank` that is not below `n_ranks`. */
H5CKPT_API uint64_t h5ckpt_entry_rows_for_rank(const h5ckpt_entry *entry, uint32_t rank, uint32_t n_ranks);
/** 0 for a tensor that was bound or saved whole. */
H5CKPT_API size_t h5ckpt_entry_shard_count(const h5ckpt_entry *entry);
/** Points *offset and *extent at the box of shard `i`; false if there is none. */
H5CKPT_API bool h5ckpt_entry_shard(const h5ckpt_entry *entry, size_t i, const uint64_t **offset,
                                   const uint64_t **extent);
/** The bound or loaded memory of a graph's tensor (of its first shard); NULL for a file's. */
H5CKPT_API void *h5ckpt_entry_data(const h5ckpt_entry *entry);
/** Why a file's tensor cannot be read, such as a type that h5ckpt does not know; NULL if it can. Such a
 *  tensor is listed, and fails only when its values are asked for. */
H5CKPT_API const char *h5ckpt_entry_problem(const h5ckpt_entry *entry);

/* ---- Save ---- */

typedef enum {
    /* To save: safetensors if the path ends that way, else h5ckpt. A name that suggests another format, such
     * as "a.pt", is H5CKPT_ERR_INVALID, and replacing a file of another format is H5CKPT_ERR_DUPLICATE. */
    H5CKPT_FORMAT_AUTO = 0,
    H5CKPT_FORMAT_H5CKPT,
    H5CKPT_FORMAT_HDF5, /* any other HDF5 file; to save, plain groups and datasets without checksums */
    H5CKPT_FORMAT_SAFETENSORS,
    H5CKPT_FORMAT_TENSORFLOW,        /* read only */
    H5CKPT_FORMAT_TFJS,              /* to save, the path names a folder */
    H5CKPT_FORMAT_TORCH,             /* torch.save's; read only, as are those that follow */
    H5CKPT_FORMAT_TORCH_DISTRIBUTED, /* a folder of torch.distributed.checkpoint */
    H5CKPT_FORMAT_NUMPY,             /* .npy and .npz */
    H5CKPT_FORMAT_GGUF,
    H5CKPT_FORMAT_KERAS /* a .keras archive, or sharded weights */
} h5ckpt_format;

/** Owned by the library. Fields may be added at its end. */
typedef struct {
    const char *name;      /* as the command spells it: "safetensors", "tfjs" */
    const char *title;     /* as prose does: "TF.js" */
    const char *unchecked; /* what h5ckpt_verify() can only read, for lack of checksums; NULL if nothing */
    uint32_t is_writable, writes_folder; /* 0 or 1 */
    /* Each is NULL, or a list that NULL ends. */
    const char *const *suffixes;      /* that suggest this format, perhaps among others: ".pt", ".pth" */
    const char *const *auto_suffixes; /* for which H5CKPT_FORMAT_AUTO writes it, in this letter case only */
} h5ckpt_format_info;

/** NULL for H5CKPT_FORMAT_AUTO and past the last format, so a loop from 1 lists all. */
H5CKPT_API const h5ckpt_format_info *h5ckpt_format_about(h5ckpt_format format);

/** Pairs a prefix of the program's short paths with one of the file's; the same rule saves and restores.
 *  {"", "net"} puts all under "net" in the file. Prefixes are whole segments, or characters where both end in
 *  '*'. Filters apply first, then the longest rename, once. A collision is H5CKPT_ERR_DUPLICATE. */
typedef struct {
    const char *program, *file;
} h5ckpt_rename;

/** Told the bytes moved so far. Return false to stop the call with H5CKPT_ERR_CANCELLED. */
typedef bool (*h5ckpt_progress)(void *user, uint64_t done, uint64_t total);

enum {
    H5CKPT_SAVE_NO_SYNC = 1 << 16,        /* atomic against a kill, but not durable against power loss */
    H5CKPT_SAVE_NO_REPLACE = 1 << 17,     /* H5CKPT_ERR_DUPLICATE if the path exists; see h5ckpt_save() */
    H5CKPT_SAVE_REQUIRE_FINITE = 1 << 18, /* H5CKPT_ERR_NOT_FINITE for a NaN or an infinity */
    /* Writes only what changed, which it finds by hashing, and shares the rest by hard links to the parts of
     * `base`. Without `base` it shares with the checkpoint that is replaced. Only parts can be shared, so
     * give the first save this flag too. The result stays whole when any other checkpoint is deleted. A
     * background save copies only the changed data. Only for h5ckpt's format in a folder. */
    H5CKPT_SAVE_INCREMENTAL = 1 << 26,
    /* Lossless, with HDF5's own shuffle and deflate filters. Data that would not shrink stays plain, and can
     * be mapped. So do strings, tensors and shards under 16 KiB, tensors of rank 32, and plain data that an
     * incremental save shares. A read inflates each whole chunk that it touches, of up to 1 MiB. Only for
     * h5ckpt's format, where it combines with every other option. */
    H5CKPT_SAVE_COMPRESS = 1 << 27,
    /* After a background save, a device's work does not wait for the copies. The program must call
     * h5ckpt_device_fence() before it queues anything that changes or frees the saved tensors. */
    H5CKPT_SAVE_NO_FENCE = 1 << 11
};

/* A flag of save, restore and TF.js options alike. A finite float that is too large for the type it is cast
 * to becomes infinite, or NaN in a type without infinity. By default that is H5CKPT_ERR_RANGE. */
enum { H5CKPT_ALLOW_OVERFLOW = 1 << 9 };

typedef struct {
    uint32_t struct_size, flags;
    uint64_t threads; /* at most this many, the caller's included; 0: chosen for the machine */
    /* 0: one file. Otherwise the data goes into part files beside it, each with at most this many bytes of
     * tensors; from 64 KiB up, the bound holds for a part's whole size. Only a string array's lengths, 8
     * bytes each, are never cut. For safetensors it writes "<path>.index.json" and shards of whole tensors.
     */
    uint64_t max_part_bytes;
    const h5ckpt_rename *renames;
    size_t n_renames;
    /* NULL-terminated lists of patterns. A tensor is taken if a path to it is included and not excluded. A
     * pattern or rename that matches nothing is H5CKPT_ERR_NOT_FOUND. */
    const char *const *include;
    const char *const *exclude;
    h5ckpt_progress progress;
    void *user;
    /* Store every float tensor but f8e8m0 and f4e2m1x2, or every integer tensor, as this type.
     * H5CKPT_ERR_RANGE if a finite value does not fit. What Python saved as a number or a list of them keeps
     * its type, except in TF.js. */
    h5ckpt_dtype cast_floats;
    h5ckpt_dtype cast_integers;
    h5ckpt_format format;
    uint32_t reserved;
    const char *base; /* with H5CKPT_SAVE_INCREMENTAL: an earlier checkpoint's path, or NULL */
    /* Optional. They receive the bytes of tensors that this process writes, and that it shares instead,
     * both before compression. They are known before anything is written, so a background save too sets them
     * before it returns. */
    uint64_t *written_bytes, *shared_bytes;
} h5ckpt_save_options;

/** Saves the graph, atomically and durably: `path` gives the old checkpoint or the whole new one at every
 *  instant. docs/guarantees.md says what happens to the old checkpoint's permissions, parts and shards.
 *
 *  * A symbolic link is followed. A path such as /dev/fd/3 must name an empty regular file, which is written
 *  in place, and the checkpoint must then be one file. H5CKPT_SAVE_NO_REPLACE claims the name in one step, by
 *  an exclusive rename or a hard link, and fails on a file system that has neither.
 *
 *  * If another thread changes bound values during the call, the file gets a mix of old and new bytes, with
 *  checksums that agree with them. The memory must stay allocated, and an h5ckpt_bytes must keep its pointer
 *  and size.
 *
 *  * Saving the same graph again is cheaper, and so is saving a new graph of the same structure, because the
 *  library keeps up to 64 MiB of recent files' layouts. */
H5CKPT_API h5ckpt_status h5ckpt_save(h5ckpt_graph *graph, const char *path,
                                     const h5ckpt_save_options *options, h5ckpt_error **err);
/** Gives the bytes that h5ckpt_save() would write, in h5ckpt's format unless the options ask for safetensors.
 *  Release *data with free(); on failure it is NULL. What needs several files (`max_part_bytes`, TF.js,
 *  sharded tensors in h5ckpt's format, an incremental save) is H5CKPT_ERR_UNSUPPORTED. */
H5CKPT_API h5ckpt_status h5ckpt_save_memory(h5ckpt_graph *graph, const h5ckpt_save_options *options,
                                            void **data, size_t *size, h5ckpt_error **err);

/** A saver writes h5ckpt files in the background, one at a time, from a copy of the state in a buffer that it
 *  reuses. NULL if memory runs out. exit(), or a return from main(), waits for a save in flight, also a
 *  manager's. A failure that no call has returned by then is written to stderr, as one line. */
H5CKPT_API h5ckpt_saver *h5ckpt_saver_new(void);
/** Waits for the previous save; if that failed, returns its error and starts nothing. Otherwise copies the
 *  state and returns: the graph may then be changed or freed. Progress covers the copy; `threads` also holds
 *  for the writing. A device's copies are only queued, and the program's later work there waits for them. */
H5CKPT_API h5ckpt_status h5ckpt_saver_save(h5ckpt_saver *saver, h5ckpt_graph *graph, const char *path,
                                           const h5ckpt_save_options *options, h5ckpt_error **err);
/** Waits for the save in flight, if any, and returns its result, once. */
H5CKPT_API h5ckpt_status h5ckpt_saver_wait(h5ckpt_saver *saver, h5ckpt_error **err);
/** Waits likewise, then frees the saver whatever the result. */
H5CKPT_API h5ckpt_status h5ckpt_saver_close(h5ckpt_saver *saver, h5ckpt_error **err);

/* ---- Open and look, before allocating anything ---- */

enum {
    /* Only h5ckpt files whose seal holds, so that no byte of the file reaches libhdf5. A broken seal is
     * H5CKPT_ERR_CHECKSUM, another kind of file H5CKPT_ERR_FORMAT. */
    H5CKPT_OPEN_SEALED_ONLY = 1 << 20,
    /* GGUF's quantised tensors are not decoded to f32, but are u8: the last axis counts their stored bytes.
     * Either way, the node's metadata "<name>.quantization" gives the type. */
    H5CKPT_OPEN_RAW_BLOCKS = 1 << 19,
    /* An h5ckpt file that is cut short, has a ruined header or HDF5 metadata, or lacks a part, is opened by
     * its index, if that verifies. Each tensor whose bytes are gone has an h5ckpt_entry_problem(). */
    H5CKPT_OPEN_SALVAGE = 1,
    /* The numbers that h5ckpt_map() and h5ckpt_bind_mapped() give may be written to. A page is copied when it
     * is first written, and neither the file nor what a read of it gives ever changes. Mapping the tensor
     * again, or one that is tied to it, gives the same memory. */
    H5CKPT_OPEN_COPY_ON_WRITE = 2,
    /* Large reads go through the page cache, for a file that will be loaded again soon. By default, a large
     * read of uncached bytes uses direct I/O, which is faster and evicts nothing. */
    H5CKPT_OPEN_KEEP_CACHED = 4
};

typedef struct {
    uint32_t struct_size, flags;
    /* The most that one h5ckpt_load() may allocate. The default, 256 MiB plus 1,024 times the checkpoint's
     * size on disk, also bounds the bytes that its tensors may declare in total. A larger `max_bytes` raises
     * that bound. Past it, the large tensors are listed, but reading them is H5CKPT_ERR_LIMIT. */
    uint64_t max_bytes;
} h5ckpt_open_options;

/** Opens a checkpoint of any format, told by content, and reads only its catalog. `path` may also be a
 *  TensorFlow prefix, a model's folder, or a manager's for its latest step; docs/formats.md has the rules. On
 *  a disk, replacing or deleting the checkpoint does not disturb an open file, unless it has more parts than
 *  half the process's limit on descriptors. Those are not all kept open, so a read can then fail. On failure
 *  *out is NULL. */
H5CKPT_API h5ckpt_status h5ckpt_open(const char *path, const h5ckpt_open_options *options, h5ckpt_file **out,
                                     h5ckpt_error **err);
/** Opens a checkpoint that is one file, of any format, from its bytes. They are borrowed until the file is
 *  closed, and may lie at any address; at a multiple of 64, as h5ckpt_save_memory() gives, h5ckpt_map()
 *  points into them. One that needs further files is H5CKPT_ERR_UNSUPPORTED. */
H5CKPT_API h5ckpt_status h5ckpt_open_memory(const void *data, size_t size, const h5ckpt_open_options *options,
                                            h5ckpt_file **out, h5ckpt_error **err);

enum {
    /* `read` may run on several threads at once, the library's included. */
    H5CKPT_STORAGE_CONCURRENT = 1 << 11
};

/** Callbacks through which the library reads files, as from an archive. A status other than H5CKPT_OK fails
 *  the current h5ckpt call, whose error gives the key, the file and the offset; H5CKPT_ERR_CHECKSUM and
 *  H5CKPT_ERR_FORMAT count as damage to the file. A handle must keep giving the version that was opened, or
 *  fail. The callbacks must not call h5ckpt or HDF5. */
typedef struct {
    uint32_t struct_size, flags;
    /* Sets *size, and *handle to whatever `read` needs. H5CKPT_ERR_NOT_FOUND if there is no such file. */
    h5ckpt_status (*open)(void *user, const char *name, void **handle, uint64_t *size);
    /* Fills all of `buffer`. The range is not empty, and lies within the size that `open` gave. */
    h5ckpt_status (*read)(void *user, void *handle, uint64_t offset, void *buffer, size_t size);
    /* Optional. Called once for each `open` that succeeded. */
    void (*close)(void *user, void *handle);
    void *user;
    /* Optional. Called right after `open` or `read` has failed, on that thread, for a text to add to the
     * error. */
    const char *(*explain)(void *user);
} h5ckpt_storage;

/** `name` is the main file itself, not a model's folder or a TensorFlow prefix. `open` is also called for
 *  each part or shard. That name is the folder of `name` followed by raw bytes from the file, and never leads
 *  out of the folder. `storage` is copied, and used until h5ckpt_close(). Only the catalog and the blocks
 *  that are asked for are read, and h5ckpt_map() gives copies. */
H5CKPT_API h5ckpt_status h5ckpt_open_storage(const h5ckpt_storage *storage, const char *name,
                                             const h5ckpt_open_options *options, h5ckpt_file **out,
                                             h5ckpt_error **err);
H5CKPT_API void h5ckpt_close(h5ckpt_file *file);

H5CKPT_API h5ckpt_format h5ckpt_file_format(const h5ckpt_file *file);
/** NULL, unless this is an h5ckpt file whose seal is broken (by h5repack, an edit or damage): then a text
 *  that says what changed. Its catalog came from its HDF5 tree, and checksums apply by key. If its
 *  index is damaged or gone, reading values is H5CKPT_ERR_CHECKSUM without H5CKPT_NO_VERIFY. */
H5CKPT_API const char *h5ckpt_file_changes(const h5ckpt_file *file);
/** The step and the metric that a manager saved with the file; false if it has none. */
H5CKPT_API bool h5ckpt_file_step(const h5ckpt_file *file, int64_t *step);
H5CKPT_API bool h5ckpt_file_metric(const h5ckpt_file *file, double *metric);
/** Whether a manager found a NaN in a tensor when it saved the file. Infinities do not count. */
H5CKPT_API bool h5ckpt_file_has_nan(const h5ckpt_file *file);
/** The path of the main file, which lives as long as `file`. A URL comes without its password and query. */
H5CKPT_API const char *h5ckpt_file_path(const h5ckpt_file *file);
/** Bytes on disk, with all parts. */
H5CKPT_API uint64_t h5ckpt_file_size(const h5ckpt_file *file);
/** The path of the checkpoint's `i`th part or shard, or NULL past the last. It lives as long as `file`.
 *  `size` may be NULL. */
H5CKPT_API const char *h5ckpt_file_part(const h5ckpt_file *file, size_t i, uint64_t *size);
/** Ids run from 0 to this count less one. */
H5CKPT_API size_t h5ckpt_file_node_count(const h5ckpt_file *file);
/** NULL for an id that is out of range, or whose group an edit has removed. */
H5CKPT_API const h5ckpt_node *h5ckpt_file_node(const h5ckpt_file *file, h5ckpt_id id);

/** Any path to a shared node will do. H5CKPT_ERR_NOT_FOUND names the nearest path. */
H5CKPT_API h5ckpt_status h5ckpt_find_node(const h5ckpt_file *file, const char *path, h5ckpt_id *out,
                                          h5ckpt_error **err);
/** Finds a tensor by key, source key or short key, in that order, as every call that takes a file and a key
 *  does. H5CKPT_ERR_NOT_FOUND names the nearest key. */
H5CKPT_API h5ckpt_status h5ckpt_find_tensor(const h5ckpt_file *file, const char *key,
                                            const h5ckpt_entry **out, h5ckpt_error **err);

/* ---- Restore ---- */

enum {
    H5CKPT_ALLOW_MISSING = 1,   /* the program may have tensors that the checkpoint lacks */
    H5CKPT_ALLOW_UNUSED = 2,    /* the checkpoint may have tensors that the program lacks */
    H5CKPT_SKIP_MISMATCHED = 4, /* leave tensors of another shape, type or sharding as they are */
    /* Convert among floats (to nearest even), among complex types, or among integers, never from one family
     * to another. A finite value that does not fit is H5CKPT_ERR_RANGE before anything changes, so a cast to
     * a smaller range reads twice; see H5CKPT_ALLOW_OVERFLOW. f8e8m0 converts only to the types that hold it
     * exactly (bf16, f32 and f64), and f4e2m1x2 to none. */
    H5CKPT_ALLOW_CAST = 8,
    H5CKPT_SAME_KIND = 16,    /* a tensor that is sharded on only one side is a mismatch */
    H5CKPT_VERIFY_FIRST = 32, /* read twice, so that damage too is found before anything changes */
    H5CKPT_NO_VERIFY = 64,    /* ignore checksums */
    H5CKPT_DRY_RUN = 128,     /* validate only */
    H5CKPT_RECURSIVE = 256    /* h5ckpt_restore_nodes: also what hangs below each target */
};

typedef struct {
    uint32_t struct_size, flags;
    uint64_t threads;
    h5ckpt_report **report; /* optional; set on success and on failure; the caller frees it */
    const h5ckpt_rename *renames;
    size_t n_renames;
    /* NULL-terminated lists of patterns over the program's paths. What they leave out is neither restored nor
     * "unused"; all else stays strict. One that matches nothing on either side is H5CKPT_ERR_NOT_FOUND. */
    const char *const *include;
    const char *const *exclude;
    const char *const *allow_only; /* confines ALLOW_MISSING, ALLOW_UNUSED and SKIP_MISMATCHED to these */
    h5ckpt_progress progress;
    void *user;
} h5ckpt_restore_options;

/** Restores the whole graph, matching it to the file edge by edge, strictly both ways by default.
 *
 *  Everything is validated first: on a mismatch no bound byte has changed, and the error lists every
 *  mismatch. If either side has tensors and none match, it fails whatever the flags. Damage, an I/O error or
 *  a cancellation while reading can leave tensors partly restored, and the error then says so. */
H5CKPT_API h5ckpt_status h5ckpt_restore(h5ckpt_file *file, h5ckpt_graph *graph,
                                        const h5ckpt_restore_options *options, h5ckpt_error **err);

/** As a target's id, this stands for the node at the target's `path`. H5CKPT_ERR_NO_SUCH_NODE if there is
 *  none. */
#define H5CKPT_ID_OF_PATH (-2)

/** Pairs the saved node `id` with the program's `node`. Ids shift when a model changes, so give a `path` too,
 *  which must lead to `id` in the file. If `path` is NULL, the id is taken on trust. */
typedef struct {
    h5ckpt_id id;
    h5ckpt_node *node;
    const char *path;
} h5ckpt_target;

/** Restores the tensors of each target's node from the saved node `id`, with the same promises. Children are
 *  left alone without H5CKPT_RECURSIVE, and other saved nodes are not "unused". Each target is checked for,
 *  in order: INVALID (a NULL list or node), NO_SUCH_NODE, WRONG_NODE, NO_TENSORS, TENSOR_COUNT, MISSING, then
 *  SHAPE and DTYPE. Targets that have tensors only below them are INVALID without H5CKPT_RECURSIVE. */
H5CKPT_API h5ckpt_status h5ckpt_restore_nodes(h5ckpt_file *file, const h5ckpt_target *targets,
                                              size_t n_targets, const h5ckpt_restore_options *options,
                                              h5ckpt_error **err);

/* One finding per mismatch, tolerated or not. A failed restore returns the status of the first finding that
 * was not tolerated. Strings live as long as the report and are empty where they do not apply. NULL is an
 * empty report. */
H5CKPT_API size_t h5ckpt_report_count(const h5ckpt_report *report);
H5CKPT_API h5ckpt_status h5ckpt_report_status(const h5ckpt_report *report, size_t i);
H5CKPT_API bool h5ckpt_report_tolerated(const h5ckpt_report *report, size_t i);
/** The program's key (the file's for an unused tensor), or the path of the node concerned. */
H5CKPT_API const char *h5ckpt_report_key(const h5ckpt_report *report, size_t i);
/** The saved node's id, or -1. */
H5CKPT_API h5ckpt_id h5ckpt_report_node(const h5ckpt_report *report, size_t i);
/** What the program has and what the checkpoint has, such as "f32[10,128]". */
H5CKPT_API const char *h5ckpt_report_expected(const h5ckpt_report *report, size_t i);
H5CKPT_API const char *h5ckpt_report_found(const h5ckpt_report *report, size_t i);
/** One line, safe to print to a terminal. */
H5CKPT_API const char *h5ckpt_report_message(const h5ckpt_report *report, size_t i);
H5CKPT_API void h5ckpt_report_free(h5ckpt_report *report);

/* ---- Read without a graph ----
 *
 * All verify checksums. Strings point at NUL-terminated memory that lives until h5ckpt_close(). Of restore
 * options, these calls use `threads`, `progress`, ALLOW_CAST, ALLOW_OVERFLOW, VERIFY_FIRST and NO_VERIFY. */

/** Reads one whole tensor, after checking its dtype and shape. */
H5CKPT_API h5ckpt_status h5ckpt_read(h5ckpt_file *file, const char *key, h5ckpt_dtype dtype, void *data,
                                     size_t rank, const uint64_t *shape, h5ckpt_error **err);
/** Reads into any binding but a read-only one, such as a box, touching only the blocks that it needs. */
H5CKPT_API h5ckpt_status h5ckpt_read_tensor(h5ckpt_file *file, const char *key, const h5ckpt_tensor *into,
                                            const h5ckpt_restore_options *options, h5ckpt_error **err);
/** Reads `count` elements from number `first` on, in C order: a way to stream a tensor of any shape. */
H5CKPT_API h5ckpt_status h5ckpt_read_range(h5ckpt_file *file, const char *key, h5ckpt_dtype dtype, void *data,
                                           uint64_t first, uint64_t count,
                                           const h5ckpt_restore_options *options, h5ckpt_error **err);
/** Checks dtype and shape, verifies the tensor, and points *out at read-only memory that lives until
 *  h5ckpt_close(), aligned for its type (in an h5ckpt file, to 64 bytes if it is that large). It is the
 *  file's own pages where the tensor lies there whole, plain and aligned, else a copy. As with any mapping,
 *  truncating the file in place raises SIGBUS; replacing it by a save is safe. */
H5CKPT_API h5ckpt_status h5ckpt_map(h5ckpt_file *file, const char *key, h5ckpt_dtype dtype, const void **out,
                                    size_t rank, const uint64_t *shape, h5ckpt_error **err);
/** Loads the file (`key` NULL or ""), a subtree or one tensor as a new graph that owns its data and outlives
 *  the file. A subtree's node becomes the root; a lone tensor lies on the root. `include`, `exclude` and
 *  `renames` apply too, to paths below `key`. See h5ckpt_entry_data(). On failure *out is NULL. */
H5CKPT_API h5ckpt_status h5ckpt_load(h5ckpt_file *file, const char *key,
                                     const h5ckpt_restore_options *options, h5ckpt_graph **out,
                                     h5ckpt_error **err);
/** Reads every tensor and checks every checksum that the format has. In an h5ckpt file it notices a change to
 *  any byte, except those that a shared part holds only for other checkpoints, and checks that the index
 *  agrees with the HDF5 tree. A file that another program has annotated with HDF5 attributes verifies if
 *  every saved node, text and tensor is intact; h5ckpt_file_changes() names the additions. The error, and
 *  `report`, list each damaged tensor, and whatever could not be read (it needs a filter plugin, has an
 *  unknown type or is past a limit). If something could not be read but nothing is damaged, the status is
 *  H5CKPT_ERR_UNSUPPORTED or H5CKPT_ERR_LIMIT. */
H5CKPT_API h5ckpt_status h5ckpt_verify(h5ckpt_file *file, const h5ckpt_restore_options *options,
                                       h5ckpt_error **err);

/* ---- Convert and export ---- */

enum {
    H5CKPT_CONVERT_NO_VERIFY = 1 << 22,        /* take the values as they are, and checksum them anew */
    H5CKPT_CONVERT_SKIP_UNSUPPORTED = 1 << 23, /* leave out tensors of a type that h5ckpt does not know */
    H5CKPT_CONVERT_SKIP_IN_COPY = 1 << 21,     /* likewise, unless the output replaces the input */
    /* Leaves out every tensor that is damaged or cannot be read. If there is one, the output must not replace
     * the input: that is H5CKPT_ERR_UNSUPPORTED. See also H5CKPT_OPEN_SALVAGE. */
    H5CKPT_CONVERT_SALVAGE = 1,
    /* Keeps the input's format, compression, parts and shards, whatever `save` says of them. Unchanged parts
     * are linked, as with the input for a base. H5CKPT_ERR_UNSUPPORTED unless the input is in h5ckpt's format
     * or is one safetensors file. */
    H5CKPT_CONVERT_SAME_LAYOUT = 2,
    /* Accepts every loss but damage, even if the output replaces the input. */
    H5CKPT_CONVERT_LOSSY = 8,
    H5CKPT_CONVERT_AVERAGE = 4 /* for h5ckpt_merge() */
};

typedef struct {
    uint32_t struct_size, flags;
    const char *node;                /* the path of the subtree to take; NULL: all */
    const h5ckpt_save_options *save; /* filters, and a rename's `program`, apply to the input's paths */
    /* Optional; the caller frees it. After a success it has a tolerated finding for each loss:
     * H5CKPT_ERR_UNSUPPORTED for what was left out, and H5CKPT_ERR_NOT_FINITE for a tensor in which a cast
     * made finite values infinite or NaN, with their number as "found". A tensor that was left out as
     * damaged, or whose checksums H5CKPT_CONVERT_NO_VERIFY overrode, has H5CKPT_ERR_CHECKSUM. */
    h5ckpt_report **report;
    const char *const *metadata; /* NULL, or names and values in turn up to a NULL: set on the new root */
    /* Optional. A graph that is laid over the input, by exact names, before the other options apply. Each of
     * its tensors and metadata texts is added, or replaces the input's of that name, which is not read. */
    h5ckpt_graph *overlay;
} h5ckpt_convert_options;

/** Saves an open checkpoint anew, streaming in bounded memory; `path` may be the input's own. Shards and
 *  parts are joined. The step and metric are kept. So are node ids, unless a subtree, filter or rename
 *  changes the graph.
 *
 *  * If the output would lack a selected value or metadata text, because it cannot be read or the format
 *  cannot hold it, nothing is written. The error lists each such loss. If the first loss is an unreadable
 *  tensor, the status is that of reading it, and otherwise H5CKPT_ERR_UNSUPPORTED. */
H5CKPT_API h5ckpt_status h5ckpt_convert(h5ckpt_file *file, const char *path,
                                        const h5ckpt_convert_options *options, h5ckpt_error **err);

/** Saves `count` checkpoints as one. Each tensor and metadata text comes from the last file that has it. With
 *  H5CKPT_CONVERT_AVERAGE all must have each tensor, and floats and complex numbers get their mean. The only
 *  other flag is H5CKPT_CONVERT_LOSSY. Tensors that are selected must agree: the error lists each that does
 *  not, and is H5CKPT_ERR_SHAPE, MISSING, ALIAS (copies of a shared node differ) or DTYPE (also for a mean of
 *  scales or quantised values). The result has no step or metric, unless it replaces a manager's step, which
 *  keeps its own. */
H5CKPT_API h5ckpt_status h5ckpt_merge(h5ckpt_file *const *files, size_t count, const char *path,
                                      const h5ckpt_convert_options *options, h5ckpt_error **err);

typedef struct {
    const char *name;
    const h5ckpt_tensor *tensor;
} h5ckpt_tfjs_weight;

typedef struct {
    const h5ckpt_tfjs_weight *weights;
    size_t n_weights;
} h5ckpt_tfjs_group;

enum {
    H5CKPT_TFJS_NO_MANIFEST = 1 << 28, /* write weights_manifest.json only if there is one */
    H5CKPT_TFJS_BIN_SUFFIX = 1 << 29,  /* end the shards' names in ".bin" */
    H5CKPT_TFJS_CAST = 1 << 30         /* store other floats as f32, integers as i32 and c128 as c64 */
};

typedef struct {
    uint32_t struct_size, flags;
    uint64_t shard_bytes; /* 0: 4 MiB */
} h5ckpt_tfjs_options;

/** Writes TF.js weights into the folder `dir`, which is made if need be. Each group's tensors are packed in
 *  order and cut into files "group<g>-shard<k>of<n>"; a model.json in the folder is updated. If
 *  `manifest` is not NULL it receives the JSON text, to be released with free(). No groups, a weight without
 *  name or data, a repeated name, and a type other than f32, i32, bool, c64 and string are errors before
 *  anything is written. */
H5CKPT_API h5ckpt_status h5ckpt_export_tfjs(const h5ckpt_tfjs_group *groups, size_t n_groups, const char *dir,
                                            const h5ckpt_tfjs_options *options, char **manifest,
                                            h5ckpt_error **err);

/* ---- A folder of numbered checkpoints ----
 *
 * The manager keeps DIR/ckpt-<step>.h5, with the step in plain decimal. Each file stores its step and metric,
 * and the folder is the manager's only state, so its rules hold across restarts. docs/guarantees.md gives the
 * rules for edited and damaged files. Every call but h5ckpt_manager_path(), h5ckpt_manager_skipped() and
 * h5ckpt_manager_poll() first waits for a save in flight. */

enum {
    H5CKPT_MANAGER_ASYNC = 1 << 24,            /* save as an h5ckpt_saver does */
    H5CKPT_MANAGER_HIGHER_IS_BETTER = 1 << 25, /* for keep_best; NaN is worst either way */
    /* Takes the direction of the metric from the latest step that has one. NULL options imply this flag. */
    H5CKPT_MANAGER_RANK_AS_SAVED = 1 << 15
};

typedef struct {
    uint32_t struct_size, flags;
    /* The last N, the best K by metric, and steps that are multiples of M. The union is kept, and always the
     * latest step and the newest without a NaN; all zero keeps everything. */
    uint64_t keep_last, keep_best, keep_every;
    /* Copied, with its lists; each save sets `written_bytes` and `shared_bytes`. The format must be h5ckpt.
     * With any keep_ rule, H5CKPT_SAVE_NO_SYNC is ignored. The manager chooses the base of an incremental
     * save so that no part belongs to all kept steps; `base` is used only while no step has parts. */
    const h5ckpt_save_options *save;
    /* With H5CKPT_SAVE_INCREMENTAL, at least every Nth save shares nothing, so that damage to one part cannot
     * reach more than N steps. 0: no such save is forced. */
    uint64_t full_every;
} h5ckpt_manager_options;

/** Changes nothing on disk: the first save makes the folder, which a later chdir() does not move. On failure
 *  *out is NULL. */
H5CKPT_API h5ckpt_status h5ckpt_manager_open(const char *dir, const h5ckpt_manager_options *options,
                                             h5ckpt_manager **out, h5ckpt_error **err);
/** Saves a step (0 or more), with a metric or NULL. Then it deletes the steps that the rules do not keep, and
 *  the leftovers of killed saves. If only those deletions fail, the error says that the step is saved.
 *
 *  * Saving the latest step again replaces it, and keeps its metric unless a new one is given. An earlier
 *  step is H5CKPT_ERR_INVALID until h5ckpt_manager_rewind(), unless all later steps are damaged or were
 *  skipped by this manager's last resume. If a background save has failed since the last call, this returns
 *  that error and saves nothing. */
H5CKPT_API h5ckpt_status h5ckpt_manager_save(h5ckpt_manager *manager, h5ckpt_graph *graph, int64_t step,
                                             const double *metric, h5ckpt_error **err);
/** Waits for the save in flight, if any, and returns its result, once. */
H5CKPT_API h5ckpt_status h5ckpt_manager_wait(h5ckpt_manager *manager, h5ckpt_error **err);
/** As h5ckpt_manager_wait(), but while data is still being written it sets *done to false and returns
 *  H5CKPT_OK. Across ranks, and for some compressed saves, this is where a save commits. `done` may be
 *  NULL. */
H5CKPT_API h5ckpt_status h5ckpt_manager_poll(h5ckpt_manager *manager, bool *done, h5ckpt_error **err);
/** Waits, then frees the manager whatever the result. */
H5CKPT_API h5ckpt_status h5ckpt_manager_close(h5ckpt_manager *manager, h5ckpt_error **err);

/** Restores the latest step whose values verify, falling back on damage but never on a mismatch; if all are
 *  damaged, fails with H5CKPT_ERR_CHECKSUM. H5CKPT_VERIFY_FIRST is implied (unless NO_VERIFY or DRY_RUN is
 *  given), so a damaged step changes nothing, but the tensors are read twice. *step is -1 on failure and,
 *  with H5CKPT_OK, for a new run. A folder that has no step but shows an earlier run, as by "ckpt-007.h5", is
 *  H5CKPT_ERR_FORMAT. `step` may be NULL. */
H5CKPT_API h5ckpt_status h5ckpt_manager_restore_latest(h5ckpt_manager *manager, h5ckpt_graph *graph,
                                                       const h5ckpt_restore_options *options, int64_t *step,
                                                       h5ckpt_error **err);

/** Reads what it needs from `file`, which is closed afterwards, passing `err` on. Returning
 *  H5CKPT_ERR_CHECKSUM or H5CKPT_ERR_FORMAT has it called again with an older step, or with a newer one if a
 *  writer has pruned this one. The callback must itself undo whatever it has changed by then. */
typedef h5ckpt_status (*h5ckpt_resume_callback)(void *user, h5ckpt_file *file, int64_t step,
                                                h5ckpt_error **err);
/** Goes back through the steps as h5ckpt_manager_restore_latest() does, but calls `callback` to read each.
 *  The callback can read a configuration before it allocates. It can also call h5ckpt_restore() to read the
 *  tensors only once, if a partial restore from a damaged step does no harm. */
H5CKPT_API h5ckpt_status h5ckpt_manager_resume(h5ckpt_manager *manager, h5ckpt_resume_callback callback,
                                               void *user, int64_t *step, h5ckpt_error **err);
/** The damaged or refused steps that the last restore_latest or resume passed over, latest first:
 *  sets *step and returns the reason, which lives until the next such call, or returns NULL past the last. */
H5CKPT_API const char *h5ckpt_manager_skipped(const h5ckpt_manager *manager, size_t i, int64_t *step);

/** Lists the folder's steps in rising order, by name alone, so damaged ones too. Release *steps with
 *  free(). */
H5CKPT_API h5ckpt_status h5ckpt_manager_steps(h5ckpt_manager *manager, int64_t **steps, size_t *count,
                                              h5ckpt_error **err);
/** The step with the best metric, the later of equals, among those that open; -1 if none has a metric. */
H5CKPT_API h5ckpt_status h5ckpt_manager_best(h5ckpt_manager *manager, int64_t *step, h5ckpt_error **err);
/** The absolute path where a step's file is or would be; empty for a negative step. */
H5CKPT_API size_t h5ckpt_manager_path(const h5ckpt_manager *manager, int64_t step, char *out,
                                      size_t capacity);
/** Deletes every checkpoint after `step` (all for -1), latest first, so that a run can go on from there. Each
 *  is read first, and renamed to "<name>.<token>.bak" if it is edited, damaged or not the manager's. After a
 *  rewind to -1 the folder is that of a new run, whatever else it holds. */
H5CKPT_API h5ckpt_status h5ckpt_manager_rewind(h5ckpt_manager *manager, int64_t step, h5ckpt_error **err);

/** Starts the process's one signal watch, for `count` signals, or SIGTERM, SIGINT and SIGUSR1 if `signals` is
 *  NULL. Its handler notes the signal and calls the handler that was there before, if any; the signal no
 *  longer ends the process. H5CKPT_ERR_DUPLICATE if a watch is on; H5CKPT_ERR_INVALID for a signal that
 *  cannot be caught or that reports a fault, such as SIGSEGV; H5CKPT_ERR_LIMIT once 16
 *  different handlers have been installed over earlier watches of a signal. */
H5CKPT_API h5ckpt_status h5ckpt_signals_watch(const int *signals, size_t count, h5ckpt_error **err);
/** Puts the earlier handlers back, except where the program has installed another since. */
H5CKPT_API void h5ckpt_signals_unwatch(void);
/** Returns the watched signal that came since the last call, or 0. */
H5CKPT_API int h5ckpt_signals_take(void);

typedef struct {
    uint32_t struct_size, flags;
    /* Does step `step`, counted from 1. It may set *metric, which is saved if this step is. */
    h5ckpt_status (*step)(void *user, int64_t step, double *metric);
    void *user;
    int64_t last_step;
    uint64_t every_steps; /* save after multiples of this */
    double every_seconds; /* save when this long has passed since the last save */
    const h5ckpt_restore_options *restore;
} h5ckpt_run_options;

/** Restores the latest checkpoint, if any, and runs the steps after it up to `last_step`, saving as asked and
 *  at the end. *step receives the last step completed, 0 if none. All saves have finished when it returns.
 *
 *  * No step is saved twice. A resumed run is exact if the graph holds all that a step depends on.
 *
 *  * If a watched signal comes, the current step (even the last) ends and is saved, and the call returns
 *  H5CKPT_ERR_CANCELLED. If a step fails, its status is returned. It may have changed half of the state, so
 *  the state goes to DIR/failed-<step>.h5, with any NaNs and without `cast_floats`. That file is never
 *  resumed or pruned. An earlier file of its name is replaced if it is sealed and verifies, and otherwise is
 *  kept as "<name>.<token>.bak". */
H5CKPT_API h5ckpt_status h5ckpt_manager_run(h5ckpt_manager *manager, h5ckpt_graph *graph,
                                            const h5ckpt_run_options *options, int64_t *step,
                                            h5ckpt_error **err);

#ifdef __cplusplus
}
#endif

/* H5CKPT_BIND, H5CKPT_BIND_SCALAR and H5CKPT_BIND_AS. */
#include "h5ckpt_bind.h"

#endif
