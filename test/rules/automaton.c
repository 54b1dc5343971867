/* Many rules at once: they mean what each means alone, and cost no more than the sum. */
#include "support.h"

#include "rules/automaton.h"

#include <fnmatch.h>

enum { MOST_SEGMENTS = 4, N_PATTERNS = 12, MANY = 8000 };

struct path {
    const char *segments[MOST_SEGMENTS], *text;
    size_t count;
};

static struct path random_path(uint64_t *seed, const char *const *words, size_t n_words)
{
    struct path path = {.text = "", .count = 1 + random_below(seed, MOST_SEGMENTS)};
    for (size_t i = 0; i < path.count; i++) {
        path.segments[i] = words[random_below(seed, n_words)];
        path.text = format("%s/%s", path.text, path.segments[i]);
    }
    return path;
}

/* matched[i][j]: the pattern's first i segments match the path's first j. */
static bool takes(const struct path *pattern, const struct path *path)
{
    bool matched[MOST_SEGMENTS + 1][MOST_SEGMENTS + 1] = {{true}}, taken = false;
    for (size_t i = 1; i <= pattern->count; i++) {
        const char *glob = pattern->segments[i - 1];
        for (size_t j = 0; j <= path->count; j++) {
            matched[i][j] = strcmp(glob, "**") != 0
                                ? j && matched[i - 1][j - 1] && !fnmatch(glob, path->segments[j - 1], 0)
                                : matched[i - 1][j] || (j && matched[i][j - 1]);
            taken |= i == pattern->count && matched[i][j];
        }
    }
    return taken;
}

TEST_EACH(patterns_together_mean_what_each_does_alone, 100)
{
    static const char *const globs[] = {"a",  "b",   "ab",  "**",   "**",    "*",    "a*",
                                        "*a", "*b*", "a*b", "*ab*", "b*a*b", "a\\*", "\\a"};
    static const char *const names[] = {"a", "b", "ab", "ba", "aab", "bab", "abab", "a*", "c"};
    enum { EACH = N_PATTERNS / 3 };
    uint64_t seed = (uint64_t)_i;
    struct path patterns[N_PATTERNS];
    const char *lists[3][EACH + 1] = {{0}};
    for (size_t i = 0; i < N_PATTERNS; i++) {
        patterns[i] = random_path(&seed, globs, COUNT(globs));
        lists[i / EACH][i % EACH] = patterns[i].text;
    }
    struct hc_automaton automaton;
    OK(hc_automaton_init(&automaton, &(struct hc_rules){lists[0], lists[1], lists[2]}, ERR));
    bool hit[N_PATTERNS] = {0};
    for (int trial = 0; trial < 40; trial++) {
        struct path path = random_path(&seed, names, COUNT(names));
        bool taken[3] = {0}, hopeless = false;
        for (size_t i = 0; i < N_PATTERNS; i++) {
            taken[i / EACH] |= takes(&patterns[i], &path);
            hit[i] |= takes(&patterns[i], &path);
        }
        uint32_t number = 0;
        for (size_t i = 0; i < path.count; i++) {
            hopeless |= hc_state_at(&automaton, number).hopeless;
            ck_assert(hc_automaton_step(&automaton, number, path.segments[i], &number));
        }
        struct hc_state state = hc_state_at(&automaton, number);
        ck_assert_msg(state.selected == (taken[0] && !taken[1]) && state.allowed == taken[2], "%s",
                      path.text);
        ck_assert(!(hopeless && state.selected));
    }
    for (size_t i = 0; i < N_PATTERNS - EACH; i++)
        ck_assert_int_eq(!hc_automaton_miss(&automaton, i), hit[i]);
    hc_automaton_free(&automaton);
}

/* With a number between its halves, each takes just the tensor net/l<number>_/w<number>. */
static const char *const forms[][2] = {
    {"**/l", "_"},   {"**/l", "_/w*"}, {"**/l", "_/**/w*"}, {"**/net/**/w", ""},
    {"*/l", "_/w*"}, {"n*/l*/w", ""},  {"**/*l", "_*"},     {"**/l*/**/*w", ""},
};

/* For the numbers 0, step, 2 step and so on. */
static const char *const *many_patterns(int form, int step)
{
    const char **patterns = scratch((MANY + 1) * sizeof *patterns);
    for (int i = 0; i < MANY / step; i++)
        patterns[i] = format("%s%d%s", forms[form][0], i * step, forms[form][1]);
    return patterns;
}

TEST_EACH(a_path_is_at_few_positions_of_thousands_of_patterns, COUNT(forms))
{
    const char *const *patterns = many_patterns(_i, 1);
    struct hc_automaton automaton;
    OK(hc_automaton_init(&automaton, &(struct hc_rules){patterns, patterns, patterns}, ERR));
    uint32_t number;
    bool walked = true;
    for (int i = 0; i < MANY; i++)
        walked &= hc_automaton_walk(&automaton, format("net/l%d_/w%d", i, i), &number);
    ck_assert(walked);
    OK(hc_automaton_check_hits(&automaton, ERR));
    size_t bytes = automaton.arena.total + automaton.state_numbers.arena.total +
                   automaton.trie.texts.arena.total + automaton.trie.branches.arena.total;
    ck_assert_uint_lt(bytes / MANY, 2000);
    hc_automaton_free(&automaton);
}

static h5ckpt_graph *many_tensors(int32_t *values)
{
    h5ckpt_graph *graph = new_graph();
    for (int i = 0; i < MANY; i++)
        H5CKPT_BIND_SCALAR(h5ckpt_at(h5ckpt_root(graph), "net/l%d_", i), format("w%d", i), values + i);
    return graph;
}

/* The numbers of the values that are not 0 are those that `every` divides and `but` does not. */
static void check_and_clear(int32_t *values, int every, int but)
{
    for (int i = 0; i < MANY; i++) {
        if (values[i] != (i % every == 0 && i % but != 0 ? i + 1 : 0))
            ck_abort_msg("value %d is %d", i, values[i]);
        values[i] = 0;
    }
}

TEST_EACH(thousands_of_patterns_save_restore_and_load, COUNT(forms))
{
    int32_t *values = scratch(MANY * sizeof *values);
    for (int i = 0; i < MANY; i++)
        values[i] = i + 1;
    h5ckpt_graph *graph = many_tensors(values);
    const char *const *all = many_patterns(_i, 1), *const *halves = many_patterns(_i, 2),
                      *const *quarters = many_patterns(_i, 4);
    OK(h5ckpt_save(graph, "all.safetensors", SAVE_OPTIONS(.include = all), ERR));
    OK(h5ckpt_save(graph, "most.safetensors", SAVE_OPTIONS(.exclude = quarters), ERR));
    memset(values, 0, MANY * sizeof *values);
    h5ckpt_file *file = open_file("all.safetensors");
    h5ckpt_restore_options *some = RESTORE_OPTIONS(.include = halves, .exclude = quarters);
    OK(h5ckpt_restore(file, graph, some, ERR));
    check_and_clear(values, 2, 4);
    OK(h5ckpt_restore(open_file("most.safetensors"), graph,
                      RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_MISSING, .allow_only = quarters), ERR));
    check_and_clear(values, 1, 4);

    h5ckpt_graph *loaded;
    OK(h5ckpt_load(file, NULL, some, &loaded, ERR));
    OK(h5ckpt_save(loaded, "loaded.safetensors", NULL, ERR));
    h5ckpt_graph_free(loaded);
    OK(h5ckpt_restore(open_file("loaded.safetensors"), graph, RESTORE_OPTIONS(.flags = H5CKPT_ALLOW_MISSING),
                      ERR));
    check_and_clear(values, 2, 4);
}
