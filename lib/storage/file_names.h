/* The names of the files that a save makes beside its target NAME. TOKEN is 16 hex digits, unique to the
 * save.
 *
 *     .NAME.TOKEN.tmp            the main file until it is renamed; created first
 *     .NAME.TOKEN.N<ending>      any other file that waits to be renamed
 *     NAME.TOKEN.RANK-N.part     a part, written under its final name, which nothing refers to yet
 *     NAME.TOKEN.RANK-N.ID.part  a link to an earlier checkpoint's part, whose identity ends in ID
 * NAME is cut to leave room for the rest. */
#ifndef HC_STORAGE_FILE_NAMES_H
#define HC_STORAGE_FILE_NAMES_H

#include "h5ckpt.h"

/* A file name with no folder. */
struct hc_file_name {
    char text[256];
};

/* Never 0, which stands for "no parts". Its first six digits tell the machine that made it. */
uint64_t hc_token_new(void);
bool hc_token_is_of_this_host(uint64_t token);
/* For a save that has no lock, and so must not be taken for a dead one of this machine. */
uint64_t hc_token_without_host(uint64_t token);
/* Whether the `size` bytes at `text` begin with ".TOKEN.". */
enum { HC_DOTTED_TOKEN_BYTES = 18 };
bool hc_read_token(const char *text, size_t size, uint64_t *token);

struct hc_file_name hc_part_name(const char *target_name, uint64_t token, uint32_t rank, size_t number);
struct hc_file_name hc_linked_part_name(const char *target_name, uint64_t token, uint32_t rank, size_t number,
                                        uint32_t identity);
/* Whether it is such a name, of any target. `identity` may be NULL. */
bool hc_is_linked_part_name(const char *name, uint32_t *identity);
/* Of either kind of part. Any other name gives some number. */
uint32_t hc_rank_in_part_name(const char *name);
struct hc_file_name hc_temporary_name(const char *target_name, uint64_t token);
/* What a sweep renames it to, before it deletes the parts of a dead save. */
struct hc_file_name hc_dead_temporary_name(const char *target_name, uint64_t token);
struct hc_file_name hc_staging_name(const char *target_name, uint64_t token, size_t number,
                                    const char *ending);

/* What one of the names above says. */
struct hc_save_file {
    struct hc_file_name target; /* as far as it was kept */
    uint64_t token;
    bool is_part;
};

/* False for any other name. */
bool hc_parse_save_file(const char *name, struct hc_save_file *file);
bool hc_is_named_for(const struct hc_save_file *file, const char *target_name);

/* A manager's checkpoints are "ckpt-<step>.h5", and the states of steps that failed "failed-<step>.h5". */
#define HC_CHECKPOINT_PREFIX "ckpt-"
#define HC_FAILURE_PREFIX "failed-"
/* A file that was set aside is "<its name>.<16 hex digits>.bak". */
#define HC_ASIDE_SUFFIX ".bak"

struct hc_file_name hc_numbered_name(const char *prefix, int64_t step);
/* The step, if `name` begins with one of those names spelled as we spell it; else -1. */
int64_t hc_leading_step(const char *prefix, const char *name);
/* The step, if `name` is just that of a checkpoint; else -1. */
int64_t hc_step_of_name(const char *name);
/* Whether it begins with the name of a checkpoint or of a failed step. */
bool hc_is_named_by_manager(const char *name);

#endif
