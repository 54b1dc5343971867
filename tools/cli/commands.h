/* The commands, and what they are told. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "output.h"

enum option_id {
    OPTION_JSON,
    OPTION_DEPTH,
    OPTION_FLAT,
    OPTION_RAW,
    OPTION_HISTOGRAM,
    OPTION_ATOL,
    OPTION_RTOL,
    OPTION_AVERAGE,
    OPTION_LAST,
    OPTION_ID,
    OPTION_TO,
    OPTION_NODE,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
    OPTION_RENAME,
    OPTION_CAST,
    OPTION_MAX_PART_BYTES,
    OPTION_COMPRESS,
    OPTION_BASE,
    OPTION_ATTACH,
    OPTION_META,
    OPTION_LOSSY,
    OPTION_NO_VERIFY,
    OPTION_SALVAGE,
    OPTION_STEP,
    OPTION_BLOCKS,
    OPTION_HELP,
    OPTION_VERSION,
    N_OPTIONS
};

/* In the order given, and followed by a NULL. */
struct words {
    const char **items;
    size_t count;
};

struct arguments {
    struct words operands; /* as many as the command takes */
    struct words options[N_OPTIONS];
};

enum outcome command_ls(const struct arguments *arguments);
enum outcome command_cat(const struct arguments *arguments);
enum outcome command_set(const struct arguments *arguments);
enum outcome command_verify(const struct arguments *arguments);
enum outcome command_diff(const struct arguments *arguments);
enum outcome command_stats(const struct arguments *arguments);
enum outcome command_graph(const struct arguments *arguments);
enum outcome command_convert(const struct arguments *arguments);
enum outcome command_merge(const struct arguments *arguments);

#endif
