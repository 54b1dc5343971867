/* Fails call 0, 1, 2 and so on of each kind, once and then for good, until none is left to fail. Each test
 * ends with a normal exit, which is where libhdf5 crashes if a failure has left it a file half closed. */
#include "bucket.h"
#include "faults.h"
#include "scenarios.h"

#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <stdio.h>

enum outcome { MUST_FAIL, MAY_FAIL, MUST_SUCCEED };

static const struct {
    const char *name;
    int errno_value;
    enum outcome outcome;
} kinds[FAULT_KINDS] = {
    /* Some allocations only make things faster, and some files are opened and read only to tidy up. */
    [FAULT_ALLOC] = {"allocation", ENOMEM, MAY_FAIL},
    [FAULT_OPEN] = {"open", EMFILE, MAY_FAIL},
    [FAULT_LIST] = {"readdir", EIO, MAY_FAIL},
    [FAULT_STAT] = {"stat", EIO, MAY_FAIL},
    [FAULT_MKDIR] = {"mkdir", ENOSPC, MUST_FAIL},
    [FAULT_MAP] = {"mmap", ENODEV, MAY_FAIL},
    [FAULT_READ] = {"read", EIO, MAY_FAIL},
    [FAULT_RESERVE] = {"fallocate", ENOSPC, MUST_FAIL},
    [FAULT_WRITE] = {"write", ENOSPC, MUST_FAIL},
    [FAULT_SYNC] = {"sync", EIO, MUST_FAIL},
    [FAULT_CLOSE] = {"close", EDQUOT, MAY_FAIL},
    [FAULT_RENAME] = {"rename", EIO, MUST_FAIL},
    [FAULT_UNLINK] = {"unlink", EIO, MAY_FAIL},
    [FAULT_THREAD] = {"thread", EAGAIN, MUST_SUCCEED},
    [FAULT_LOCK] = {"lock", ENOLCK, MUST_SUCCEED},
    [FAULT_LINK] = {"link", EPERM, MUST_SUCCEED},
    [FAULT_OPEN_CALLBACK] = {"open callback", 0, MUST_FAIL},
    [FAULT_READ_CALLBACK] = {"read callback", 0, MUST_FAIL},
    [FAULT_REQUEST] = {"request", EIO, MAY_FAIL},
};

struct trial {
    const struct scenario *scenario;
    enum fault_kind kind;
    struct fault fault;
    bool fired;
    h5ckpt_status status;
    int errno_value;
    char message[1024];
};

static void require(const struct trial *trial, bool holds, const char *what)
{
    if (!holds)
        ck_abort_msg("%s, failing %s %u %s: %s. It gave %s (%s) and left: %s", trial->scenario->name,
                     kinds[trial->kind].name, trial->fault.call,
                     trial->fault.mode == FAULT_ONCE ? "once" : "and all after", what,
                     h5ckpt_status_name(trial->status), trial->message, list_folder("run"));
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) != -1;
    return count;
}

/* libhdf5 counts only some kinds of id, but it numbers them in order: a new one marks a place. */
struct id_marks {
    hid_t space, list;
    ssize_t objects;
};

static struct id_marks mark_ids(void)
{
    struct id_marks marks = {H5Screate(H5S_SCALAR), H5Pcreate(H5P_FILE_ACCESS),
                             H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL)};
    ck_assert(H5Sclose(marks.space) >= 0 && H5Pclose(marks.list) >= 0);
    return marks;
}

static bool any_valid(hid_t first, hid_t end)
{
    while (first < end && H5Iis_valid(first) <= 0)
        first++;
    return first < end;
}

static bool ids_leaked_since(struct id_marks before)
{
    struct id_marks now = mark_ids();
    return now.objects != before.objects || any_valid(before.space, now.space) ||
           any_valid(before.list, now.list);
}

static void act(struct trial *trial, struct state *state)
{
    int descriptors = open_descriptors();
    struct id_marks ids = mark_ids();
    h5ckpt_error *error = NULL;
    fault_arm(trial->fault);
    trial->status = scenario_act(trial->scenario, state, &error);
    trial->fired = fault_disarm();
    trial->errno_value = h5ckpt_error_errno(error);
    snprintf(trial->message, sizeof trial->message, "%s", h5ckpt_error_message(error));
    h5ckpt_error_free(error);
    require(trial, !fault_live_allocations(), "memory leaked");
    require(trial, open_descriptors() == descriptors, "a descriptor leaked");
    require(trial, !ids_leaked_since(ids), "an HDF5 id leaked");
}

static enum outcome outcome_of(const struct trial *trial)
{
#ifdef HC_POSIX_ONLY
    /* A link is POSIX's only way to take a name without replacing a file. */
    if (trial->kind == FAULT_LINK && trial->scenario->save_flags & H5CKPT_SAVE_NO_REPLACE)
        return MUST_FAIL;
#endif
    return kinds[trial->kind].outcome;
}

static void check_reported(const struct trial *trial)
{
    enum outcome outcome = trial->fired ? outcome_of(trial) : MUST_SUCCEED;
    require(trial, outcome != (trial->status ? MUST_SUCCEED : MUST_FAIL), "the outcome is wrong");
    require(trial, !trial->status == !trial->message[0], "the status and the error disagree");
    if (trial->status && trial->kind == FAULT_ALLOC)
        require(trial, trial->status == H5CKPT_ERR_NOMEM, "the status is wrong");
    else if (trial->status)
        require(trial, trial->status == H5CKPT_ERR_IO && trial->errno_value == trial->fault.errno_value,
                "the status or errno is wrong");
}

static void check_written(const struct trial *trial)
{
    int64_t version = scenario_version(trial->scenario);
    require(trial, version == NEW || (version == OLD && trial->status), "the checkpoint is wrong");
    /* Where nothing can be deleted, what was written must stay. */
    bool hits_deletes = trial->kind == FAULT_UNLINK || trial->kind == FAULT_REQUEST;
    bool can_delete = !hits_deletes || trial->fault.mode == FAULT_ONCE;
    if (version == OLD && can_delete)
        require(trial, !strcmp(list_folder("run"), list_folder("start")), "files were left or lost");
    if (version == NEW && trial->status && trial->kind != FAULT_ALLOC)
        require(trial, strstr(trial->message, "is in place") || strstr(trial->message, "is saved"),
                "the error hides that the checkpoint was written");
    if (!hits_deletes || !trial->fired)
        require(trial, !count_files("run", ".tmp"), "a temporary was left");
    if (!trial->fired)
        require(trial,
                (int)count_files("run", "") == (int)count_files("start", "") + trial->scenario->files_gained,
                "old files were left");
}

static bool try_fault(size_t scenario, enum fault_kind kind, unsigned call, enum fault_mode mode)
{
    struct trial trial = {&scenarios[scenario], kind, {1U << kind, call, mode, kinds[kind].errno_value}};
    struct state *state = scratch(sizeof *state);
    scenario_reset(trial.scenario);
    act(&trial, state);
    check_reported(&trial);
    if (scenario < WRITING_SCENARIOS)
        check_written(&trial);
    else
        require(&trial, trial.status || state_version(state) == OLD, "the values are wrong");
    release_test_resources();
    return trial.fired;
}

/* A call that the linker did not wrap would make its sweep empty. */
static bool is_due(size_t scenario, enum fault_kind kind)
{
    if (kind == FAULT_OPEN_CALLBACK || kind == FAULT_READ_CALLBACK)
        return scenarios[scenario].medium == BEHIND_CALLBACKS;
    if (scenarios[scenario].medium != ON_DISK)
        return kind == FAULT_ALLOC;
    if (scenarios[scenario].victim == FOLLOWER && (kind == FAULT_RENAME || kind == FAULT_UNLINK))
        return false;
    /* With POSIX alone, that takes a link and an unlink. */
    if (kind == FAULT_RENAME && scenarios[scenario].save_flags & H5CKPT_SAVE_NO_REPLACE)
        return false;
    if (kind == FAULT_LINK)
        return scenarios[scenario].save_flags & H5CKPT_SAVE_INCREMENTAL &&
               scenarios[scenario].victim != LEADER;
    if (kind == FAULT_WRITE || kind == FAULT_SYNC || kind == FAULT_RENAME)
        return scenario < WRITING_SCENARIOS;
    if (kind == FAULT_UNLINK)
        return scenario < WRITING_SCENARIOS && !scenarios[scenario].target;
    if (kind == FAULT_READ)
        return scenario >= WRITING_SCENARIOS;
    if (kind == FAULT_THREAD)
        return scenario < WRITING_SCENARIOS && scenarios[scenario].has_extras;
    return kind == FAULT_ALLOC || kind == FAULT_OPEN || kind == FAULT_STAT || kind == FAULT_CLOSE;
}

TEST_EACH(every_call_is_failed_in_turn, SCENARIOS)
{
    /* libhdf5 would allocate a megabyte anew for each file, and ASan maps fresh pages for every large block.
     */
    ck_assert_int_ge(H5set_free_list_limits(-1, -1, -1, -1, -1, -1), 0);
    for (enum fault_kind kind = 0; kind < FAULT_REQUEST; kind++) {
        unsigned calls = 0;
        for (; try_fault((size_t)_i, kind, calls, FAULT_ONCE); calls++) {
            /* Allocations are most of the calls, and neighbours leave the same to clean up without memory. */
            if (kind != FAULT_ALLOC || calls % 4 == (unsigned)_i % 4)
                try_fault((size_t)_i, kind, calls, FAULT_FROM_THEN_ON);
        }
        ck_assert_msg(calls || !is_due((size_t)_i, kind), "%s made no %s", scenarios[_i].name,
                      kinds[kind].name);
    }
}
END_TEST

TEST_EACH(every_request_to_a_bucket_is_failed_in_turn, SCENARIOS)
{
    use_bucket(fault_hits_request);
    unsigned calls = 0;
    for (; try_fault((size_t)_i, FAULT_REQUEST, calls, FAULT_ONCE); calls++)
        try_fault((size_t)_i, FAULT_REQUEST, calls, FAULT_FROM_THEN_ON);
    ck_assert(calls || scenarios[_i].medium != ON_DISK);
}
END_TEST

TEST(a_folder_that_cannot_be_made_is_an_error)
{
    h5ckpt_manager *manager = open_manager(NULL);
    fault_arm((struct fault){1U << FAULT_MKDIR, 0, FAULT_ONCE, ENOSPC});
    FAILS(H5CKPT_ERR_IO, save_step(manager, 1, NULL), "cannot make the folder", "No space");
    ck_assert(fault_disarm());
    OK(save_step(manager, 1, NULL));
    OK(h5ckpt_manager_close(manager, ERR));
}
END_TEST

/* NFS without its lock daemon gives ENOLCK, and Cray's DVS gives 524. */
TEST_EACH(without_locks_all_works_and_leftovers_go_by_age, 2)
{
    run("mkdir run && echo x > run/.ckpt-9.h5.0123456789abcdef.tmp && touch "
        "run/ckpt-9.h5.0123456789abcdef.0-0.part",
        NULL);
    backdate("", 23);
    fault_arm((struct fault){1U << FAULT_LOCK, 0, FAULT_FROM_THEN_ON, _i ? 524 : ENOLCK});
    h5ckpt_manager *manager = open_manager(MANAGER_OPTIONS(.keep_last = 1));
    OK(save_step(manager, 1, NULL));
    ck_assert_int_eq(resumed_step(manager), 1);
    ck_assert_uint_eq(count_files("run", ""), 3);
    backdate("", 25);
    OK(save_step(manager, 2, NULL));
    FOLDER_IS("ckpt-2.h5 ");
    OK(h5ckpt_manager_close(manager, ERR));
    fault_disarm();
}
END_TEST
