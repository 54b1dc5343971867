/* Stands between the library and the system while it is armed: makes calls fail, kills the process at one,
 * counts allocations, and keeps a journal of what decides durability. */
#ifndef TEST_FAULTS_H
#define TEST_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

enum fault_kind {
    FAULT_ALLOC,
    FAULT_OPEN,
    FAULT_LIST,
    FAULT_STAT,
    FAULT_MKDIR,
    FAULT_MAP,
    FAULT_READ,
    FAULT_RESERVE,
    FAULT_WRITE,
    FAULT_SYNC,
    FAULT_CLOSE,
    FAULT_RENAME,
    FAULT_LINK,
    FAULT_UNLINK,
    FAULT_THREAD,
    FAULT_LOCK,
    FAULT_OPEN_CALLBACK,
    FAULT_READ_CALLBACK,
    FAULT_REQUEST, /* to the bucket */
    FAULT_KINDS
};

enum fault_mode {
    FAULT_ONCE,
    FAULT_FROM_THEN_ON,
    FAULT_KILL,
    FAULT_PAUSE, /* the call waits a moment, so that another thread can act just then, and succeeds */
    /* These hit every sync or read of such a descriptor, as a network file system does. */
    FAULT_ON_FOLDERS,
    FAULT_ON_DELETED_FILES,
    /* These fail no call, and take no kinds. */
    FAULT_TORN_LISTING, /* that listing misses all steps, as it may beside a writer that prunes */
    FAULT_NEW_INODES    /* each look at an open file gives another inode number */
};

struct fault {
    unsigned kinds; /* a bit for each kind; 0 only observes */
    unsigned call;  /* the number, from 0, of the call that is hit */
    enum fault_mode mode;
    int errno_value;
};

/* While it is armed, fsync is noted but not done: no test here cuts the power. */
void fault_arm(struct fault fault);
/* Whether the fault fired. */
bool fault_disarm(void);
bool fault_has_fired(void);
/* How many calls of the armed kinds have been made. */
unsigned fault_calls(void);
/* The calls of a spared thread are neither counted nor hit. */
void fault_spare_this_thread(bool is_spared);
/* For callbacks: counts a call, and tells whether it is to fail. */
bool fault_hits(enum fault_kind kind);
/* For use_bucket. */
bool fault_hits_request(void);
/* Allocations made since fault_arm and not freed. */
size_t fault_live_allocations(void);
/* A line for each run of writes, sync, rename and unlink since fault_arm, as "sync a.h5". Names have no
 * folder, and their tokens are written T. */
const char *fault_journal(void);

/* Whether a file that was still open has been renamed since fault_arm. */
bool fault_renamed_an_open_file(void);

/* Check allocates even for an assertion that passes, and a fault would hit that. */
#define ARMED_ASSERT(condition)                                                                              \
    ((condition) ? (void)0 : (fault_disarm(), ck_abort_msg("failed: %s", #condition)))

#endif
