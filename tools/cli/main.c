/* The command line: its grammar, its help, and the choice of a command. */
#include "commands.h"
#include "input.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

static const struct command {
    const char *name, *operands;
    size_t least_operands, most_operands;
    enum outcome (*run)(const struct arguments *arguments);
    const char *summary;
} commands[] = {
    {"ls", "FILE [PATTERN]", 1, 2, command_ls, "list nodes and tensors, or a folder's steps"},
    {"cat", "FILE KEY", 2, 2, command_cat, "print a tensor, KEY[1:3,5] a slice, @NAME a text"},
    {"set", "FILE KEY VALUE", 3, 3, command_set, "replace a tensor's values, or set the text @NAME"},
    {"verify", "FILE", 1, 1, command_verify, "read everything and check every checksum"},
    {"diff", "A B [PATTERN]", 2, 3, command_diff, "compare structure, metadata and values"},
    {"stats", "FILE [PATTERN]", 1, 2, command_stats, "print min, max, mean, deviation, norm, NaNs and Infs"},
    {"graph", "FILE", 1, 1, command_graph, "print the object graph for Graphviz"},
    {"convert", "IN OUT", 2, 2, command_convert, "write a checkpoint, or a part of it, anew"},
    {"merge", "IN... OUT", 2, SIZE_MAX, command_merge, "overlay checkpoints, or average them"},
};

#define WRITERS "convert merge"

static const struct option_rule {
    const char *commands; /* with spaces between; NULL: any */
    const char *name;
    const char *value; /* NULL: it takes none */
    const char *summary;
    bool repeats;
} rules[N_OPTIONS] = {
    [OPTION_JSON] = {"ls stats", "json", NULL, "print JSON"},
    [OPTION_DEPTH] = {"ls", "depth", "N", "fold the nodes N edges down into totals"},
    [OPTION_FLAT] = {"ls", "flat", NULL, "print whole keys, in place of a tree"},
    [OPTION_RAW] = {"cat", "raw", NULL, "write little-endian bytes in C order"},
    [OPTION_HISTOGRAM] = {"stats", "histogram", NULL, "add a histogram from min to max"},
    [OPTION_ATOL] = {"diff", "atol", "X", "values may differ by this much"},
    [OPTION_RTOL] = {"diff", "rtol", "X", "and by this share of B's value more"},
    [OPTION_AVERAGE] = {"merge", "average", NULL, "take the mean"},
    [OPTION_LAST] = {"merge", "last", "N", "take a folder's last N steps"},
    [OPTION_ID] = {"ls stats diff convert", "id", "N", "take only the node with this id, and all below it",
                   true},
    [OPTION_TO] = {WRITERS, "to", "FORMAT", "h5 or a format below (default: by OUT's name)"},
    [OPTION_NODE] = {"convert", "node", "PATH", "take only this subtree, as the new root"},
    [OPTION_INCLUDE] = {WRITERS, "include", "PATTERN", "take only what matches (repeatable)", true},
    [OPTION_EXCLUDE] = {WRITERS, "exclude", "PATTERN", "leave out what matches (repeatable)", true},
    [OPTION_RENAME] = {WRITERS, "rename", "OLD=NEW", "replace a path prefix (repeatable)", true},
    [OPTION_CAST] = {WRITERS, "cast", "DTYPE", "store all floats, or all integers, as this type", true},
    [OPTION_MAX_PART_BYTES] = {WRITERS, "max-part-bytes", "SIZE", "split into files, such as 4M or 2GiB"},
    [OPTION_COMPRESS] = {WRITERS, "compress", NULL, "compress without loss"},
    [OPTION_BASE] = {WRITERS, "base", "OLD", "share what is unchanged with this checkpoint"},
    [OPTION_ATTACH] = {WRITERS, "attach", "FILE", "keep a text file as metadata (repeatable)", true},
    [OPTION_META] = {WRITERS, "meta", "NAME=VALUE", "set metadata on the root (repeatable)", true},
    [OPTION_LOSSY] = {WRITERS, "lossy", NULL, "accept what would be lost, and name it"},
    [OPTION_NO_VERIFY] = {"convert", "no-verify", NULL,
                          "take values that fail their checksums, and name them"},
    [OPTION_SALVAGE] = {"convert", "salvage", NULL, "take what verifies of a damaged IN, and name the rest"},
    [OPTION_STEP] = {NULL, "step", "STEP", "a folder's step: a number, best or latest", true},
    [OPTION_BLOCKS] = {NULL, "blocks", NULL, "take GGUF's quantised tensors as their bytes"},
    [OPTION_HELP] = {NULL, "help", NULL, "print help, also for one command"},
    [OPTION_VERSION] = {NULL, "version", NULL, "print the version"},
};

/* What getopt_long returns: for an operand, and for the first of our options. */
enum { OPERAND = 1, FIRST_OPTION = 256 };

static void print_help_row(const char *prefix, const char *name, const char *suffix, const char *summary)
{
    char *left = text_format("%s%s %s", prefix, name, suffix ? suffix : "");
    printf("  %-25s %s\n", left, summary);
    free(left);
}

/* No command's name is part of another's. */
static bool is_option_of(const struct option_rule *rule, const char *command)
{
    return rule->commands && strstr(rule->commands, command);
}

static void print_options(const char *command, const char *indent)
{
    for (size_t i = 0; i < N_OPTIONS; i++) {
        if (command ? is_option_of(&rules[i], command) : !rules[i].commands)
            print_help_row(indent, rules[i].name, rules[i].value, rules[i].summary);
    }
}

static void print_help(const struct command *command)
{
    if (command) {
        printf("usage: h5ckpt %s [OPTION]... %s\n%s\n\nOptions:\n", command->name, command->operands,
               command->summary);
        print_options(command->name, "--");
    } else {
        puts("usage: h5ckpt COMMAND [OPTION]... OPERAND...\n\nCommands:");
        for (size_t i = 0; i < COUNT(commands); i++) {
            print_help_row("", commands[i].name, commands[i].operands, commands[i].summary);
            print_options(commands[i].name, "  --");
        }
        puts("\nOptions:");
    }
    print_options(NULL, "--");
    puts("\nA checkpoint is a file or a model's folder, a manager's folder for its latest step,\n"
         "or - for one file on stdin or stdout (a pipe or stdout goes through a file in TMPDIR).\n"
         "A KEY is a path such as model/fc1/weight, or model.fc1.weight.\n"
         "A VALUE is all of a tensor's values as cat prints them, or - for stdin.\n"
         "In a PATTERN, * matches within a name and ** across names.\n"
         "Exit status: 0 fine, 1 damaged or different, 2 any other failure.");
    fputs("Formats:", stdout);
    for (h5ckpt_format format = H5CKPT_FORMAT_H5CKPT; h5ckpt_format_about(format); format++)
        printf(" %s%s", h5ckpt_format_about(format)->name,
               h5ckpt_format_about(format)->is_writable ? "*" : "");
    puts(" (* can be written too).");
}

static void append(struct words *words, const char *word)
{
    words->items[words->count++] = word;
}

static void complain_of_option(int code, const char *word)
{
    if (code == ':')
        complain("--%s needs a value", rules[optopt - FIRST_OPTION].name);
    else if (optopt >= FIRST_OPTION)
        complain("--%s takes no value", rules[optopt - FIRST_OPTION].name);
    else if (optopt)
        complain("unknown option '-%c'", optopt);
    else
        complain("unknown option '%s'", word);
}

/* The VALUE of set may begin with one dash, as -1 and -inf do. */
static bool is_value_to_set(const struct words *operands, const char *word)
{
    return operands->count == 3 && !strcmp(operands->items[0], "set") && word && strncmp(word, "--", 2) != 0;
}

/* The command's name is the first operand. */
static bool parse(int argc, char **argv, struct arguments *arguments)
{
    struct option options[N_OPTIONS + 1] = {0};
    for (int i = 0; i < N_OPTIONS; i++)
        options[i] = (struct option){rules[i].name, rules[i].value ? required_argument : no_argument, NULL,
                                     FIRST_OPTION + i};
    /* '-' lets options follow operands whatever POSIXLY_CORRECT says; ':' leaves the messages to us. */
    for (int code; (code = getopt_long(argc, argv, "-:h", options, NULL)) != -1;) {
        if (code == '?' || code == ':') {
            complain_of_option(code, argv[optind - 1]);
            return false;
        }
        if (code == 'h')
            arguments->options[OPTION_HELP].count = 1;
        else
            append(code == OPERAND ? &arguments->operands : &arguments->options[code - FIRST_OPTION], optarg);
        if (is_value_to_set(&arguments->operands, argv[optind]))
            append(&arguments->operands, argv[optind++]);
    }
    while (optind < argc)
        append(&arguments->operands, argv[optind++]);
    return true;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT(commands); i++) {
        if (!strcmp(commands[i].name, name))
            return &commands[i];
    }
    return NULL;
}

static bool suits(const struct command *command, const struct arguments *arguments)
{
    for (size_t i = 0; i < N_OPTIONS; i++) {
        size_t given = arguments->options[i].count;
        if (given && rules[i].commands && !is_option_of(&rules[i], command->name)) {
            complain("--%s is an option of %s, not of %s", rules[i].name, rules[i].commands, command->name);
            return false;
        }
        bool repeats = rules[i].repeats && (i != OPTION_ID || (command->run == command_diff && given == 2));
        if (given > 1 && rules[i].value && !repeats) {
            complain("--%s may be given only once", rules[i].name);
            return false;
        }
    }
    size_t count = arguments->operands.count;
    if (count >= command->least_operands && count <= command->most_operands)
        return true;
    complain("%s takes %s, but was given %zu operand%s", command->name, command->operands, count,
             plural(count));
    return false;
}

static enum outcome refer_to_help(const struct command *command)
{
    fprintf(stderr, "Try 'h5ckpt %s%s--help' for usage.\n", command ? command->name : "", command ? " " : "");
    return TROUBLE;
}

static enum outcome dispatch(struct arguments arguments)
{
    const char *name = arguments.operands.items[0];
    const struct command *command = find_command(name);
    if (name && !command) {
        complain("unknown command '%s'", name);
        return refer_to_help(NULL);
    }
    if (arguments.options[OPTION_HELP].count) {
        print_help(command);
        return FINE;
    }
    if (arguments.options[OPTION_VERSION].count) {
        print_line("h5ckpt %s", h5ckpt_version());
        return FINE;
    }
    if (!command) {
        complain("no command was given");
        return refer_to_help(NULL);
    }
    arguments.operands.items++;
    arguments.operands.count--;
    input_options.flags = (arguments.options[OPTION_BLOCKS].count ? H5CKPT_OPEN_RAW_BLOCKS : 0) |
                          (arguments.options[OPTION_SALVAGE].count ? H5CKPT_OPEN_SALVAGE : 0);
    return suits(command, &arguments) ? command->run(&arguments) : refer_to_help(command);
}

int main(int argc, char **argv)
{
#ifdef __GLIBC__
    /* Otherwise each tensor's buffers go back to the system, and fault in anew for the next. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
    size_t room = (size_t)argc + 1;
    const char **lists = allocate((N_OPTIONS + 1) * room, sizeof *lists);
    struct arguments arguments = {.operands.items = lists};
    for (size_t i = 0; i < N_OPTIONS; i++)
        arguments.options[i].items = lists + (i + 1) * room;
    enum outcome outcome = parse(argc, argv, &arguments) ? dispatch(arguments) : refer_to_help(NULL);
    free(lists);
    return (int)worse(outcome, finish_output());
}
