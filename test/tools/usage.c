/* The command line, the exit statuses, the terminal, and the manuals. */
#include "command.h"

#include <stdio.h>

#define COMPLETION TEST_SOURCES "/../tools/cli/h5ckpt.bash"

static const char *const readers[] = {"ls m.h5",     "ls --json m.h5", "cat m.h5 step", "cat --raw m.h5 step",
                                      "verify m.h5", "stats m.h5",     "graph m.h5",    "diff m.h5 other.h5"};

TEST(help_and_version)
{
    PRINTS(0, "--version", format("h5ckpt %s\n", h5ckpt_version()));
    CONTAINS(command(0, "-h").out, "usage: h5ckpt COMMAND");
    const char *help = command(0, "cat --help").out;
    CONTAINS(help, "usage: h5ckpt cat [OPTION]... FILE KEY");
    CONTAINS(help, "--raw");
    LACKS(help, "--json");
}
END_TEST

static const char *const misuses[][2] = {
    {"", "no command"},
    {"list m.h5", "unknown command 'list'"},
    {"ls", "ls takes FILE [PATTERN], but was given 0 operands"},
    {"verify a b", "given 2 operands"},
    {"ls --long m.h5", "unknown option '--long'"},
    {"ls -l m.h5", "unknown option '-l'"},
    {"ls --raw m.h5", "--raw is an option of cat, not of ls"},
    {"ls --json=yes m.h5", "--json takes no value"},
    {"convert a b --to", "--to needs a value"},
    {"convert a b --node x --node y", "only once"},
    {"convert a b --to npz", "not 'npz'"},
    {"convert a b --cast c64", "not 'c64'"},
    {"convert a b --cast f8e8m0", "not 'f8e8m0'"},
    {"convert a b --cast f16 --cast bf16", "both f16 and bf16"},
    {"convert a b --rename x", "OLD=NEW"},
    {"convert a b --rename x=y=z", "OLD=NEW"},
    {"convert a b --max-part-bytes 0", "not '0'"},
    {"convert a b --max-part-bytes -1", "not '-1'"},
    {"convert a b --max-part-bytes 1.5G", "not '1.5G'"},
    {"convert a b --max-part-bytes 4Mx", "not '4Mx'"},
    {"convert a b --max-part-bytes 16777216T", "not '16777216T'"},
    {"convert a b --max-part-bytes 18446744073709551616", "not '18446744073709551616'"},
    {"ls absent.h5", "absent.h5"},
};

TEST_EACH(misuse_is_named, COUNT(misuses))
{
    struct output output = command(2, misuses[_i][0]);
    CONTAINS(output.err, misuses[_i][1]);
    ck_assert_str_eq(output.out, "");
}
END_TEST

TEST(options_go_anywhere_until_two_dashes)
{
    save(model_graph(), "--json");
    ck_assert_int_eq(setenv("POSIXLY_CORRECT", "1", 1), 0);
    CONTAINS(command(0, "ls ./--json --json").out, "{\"format\"");
    CONTAINS(command(0, "ls -- --json").out, "--json: h5ckpt");
}
END_TEST

TEST_EACH(no_checkpoint_is_trouble, COUNT(readers))
{
    write_file("m.h5", "not a checkpoint", 16);
    COMPLAINS(2, readers[_i], "m.h5");
}
END_TEST

TEST_EACH(failed_write_is_trouble, COUNT(readers))
{
    save(model_graph(), "m.h5");
    save(new_graph(), "other.h5");
    COMPLAINS(2, format("%s >/dev/full", readers[_i]), "cannot write to standard output");
}
END_TEST

static const char *const damage_finders[] = {"cat m.h5 model/fc1/weight", "verify m.h5", "stats m.h5",
                                             "diff m.h5 m.h5", "convert m.h5 out.h5"};

TEST_EACH(damaged_values_exit_with_1, COUNT(damage_finders))
{
    save(model_graph(), "m.h5");
    damage_weight("m.h5");
    COMPLAINS(1, damage_finders[_i], "weight");
    ck_assert_str_eq(list_folder("."), "m.h5 ");
}
END_TEST

TEST(missing_part_exits_with_1)
{
    OK(h5ckpt_save(model_graph(), "m.h5", SAVE_OPTIONS(.max_part_bytes = 1 << 16), ERR));
    run("rm *.part", NULL);
    COMPLAINS(1, "verify m.h5", ".part");
}
END_TEST

TEST(verify_names_the_damaged_tensors)
{
    save(model_graph(), "m.h5");
    CONTAINS(command(0, "verify m.h5").out, "m.h5: ok, 4 tensors");
    damage_weight("m.h5");
    PRINTS(1, "verify m.h5", "failed: model/fc1/.ATTRIBUTES/weight\n");
    PRINTS(0, "cat m.h5 model/fc1/bias", "1 -1\n");
    CONTAINS(command(0, format("verify '%s'", data_path("safetensors/convnet/model.safetensors"))).out,
             "no checksums");
}
END_TEST

TEST_EACH(progress_goes_only_to_a_terminal, 2)
{
    const char *arguments = _i ? "convert m.h5 out.h5" : "verify m.h5";
    save_vector("m.h5", H5CKPT_U8, scratch(3 << 20), 3 << 20);
    ck_assert_str_eq(command(0, arguments).err, "");
    LACKS(command_on_terminal(0, 1, arguments), "%");
    const char *screen = command_on_terminal(0, 2, arguments);
    CONTAINS(screen, "#] 100% of 3.0 MiB\r      ");
    ck_assert_str_eq(screen + strlen(screen) - 2, " \r");
}
END_TEST

TEST(raw_bytes_stay_off_a_terminal)
{
    save(model_graph(), "m.h5");
    ck_assert_str_eq(command_on_terminal(2, 1, "cat --raw m.h5 step"), "");
}
END_TEST

/* `line` is split at spaces, and its last word is completed. */
static const char *completions(const char *line)
{
    return run(format("bash -c '. \"$0\"; COMP_WORDS=(h5ckpt \"$@\"); COMP_CWORD=$#; _h5ckpt; "
                      "echo \" ${COMPREPLY[*]} \"' '" COMPLETION "' %s",
                      line),
               NULL);
}

TEST(completion_offers_values)
{
    ck_assert_str_eq(completions("convert a --to s"), " safetensors \n");
    ck_assert_str_eq(completions("convert a --cast = f8"), " f8e4m3 f8e5m2 f8e4m3fnuz f8e5m2fnuz \n");
    ck_assert_str_eq(completions("ls -"), " --json --depth --flat --id --step --blocks --help \n");
    ck_assert_str_eq(completions("cat run --step l"), " latest lowest \n");
    ck_assert_str_eq(completions("ls -- -"), "  \n");
    ck_assert_str_eq(completions("ls m"), "  \n");
}
END_TEST

TEST(man_page_and_completion_agree_with_the_help)
{
    const char *page = run("sed 's/\\\\-/-/g' '" TEST_SOURCES "/../tools/cli/h5ckpt.1'", NULL);
    char *help = format("%s", command(0, "--help").out), name[32] = "", word[32];
    size_t count = 0;
    for (const char *line = strtok(help, "\n"); line; line = strtok(NULL, "\n")) {
        if (line[0] != ' ' || sscanf(line, "%31s", word) != 1)
            continue;
        bool is_option = word[0] == '-', of_command = line[2] == ' ';
        if (!is_option)
            memcpy(name, word, sizeof name);
        CONTAINS(page, format(is_option ? "\\fB%s\\fP" : ".TP\n\\fB%s\\fP", word));
        CONTAINS(completions(format("%s %s", of_command ? name : "", word)), format(" %s ", word));
        count++;
    }
    ck_assert_uint_ge(count, 19);

    /* strtok has cut up the first copy of the help. */
    const char *whole_help = command(0, "--help").out;
    for (const char *option = page; (option = strstr(option, "\\fB--")); option++) {
        if (sscanf(option, "\\fB--%31[a-z-]", word) == 1)
            CONTAINS(whole_help, format(" --%s ", word));
    }
}
END_TEST
