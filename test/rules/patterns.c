#include "support.h"

static const struct {
    const char *pattern, *path;
    bool matches;
} cases[] = {
    {"model/fc1", "model/fc1", true},
    {"model/fc1", "model/fc1/.ATTRIBUTES/weight", true},
    {"model/fc1", "model/fc10/weight", false},
    {"model/fc1", "model", false},
    {"/model//fc1/", "model/fc1/weight", true},
    {"model/.ATTRIBUTES/w", "model/w", true},
    {"", "anything", true},
    {"*/weight", "fc1/.ATTRIBUTES/weight", true},
    {"*/weight", "model/fc1/weight", false},
    {"a*b*c", "abbcbc", true},
    {"a*b*c", "abbcb", false},
    {"a*c", "a/c", false},
    {"**/bias", "bias", true},
    {"**/bias", "a/b/c/bias", true},
    {"**/bias", "a/bias2", false},
    {"a/**/b/**/c", "a/b/x/b/c", true},
    {"a/**/b/**/c", "a/c/b", false},
    {"a\\*", "a*", true},
    {"a\\*", "ab", false},
    {"a\\\\*", "a\\b", true},
    {"a?[b]", "a?[b]", true},
    {"a?", "ab", false},
    {"v1.0", "v1..0", true},
    {"a*b", "a.Sb", true},
    {"a/b", "a.Sb", false},
    {"*S*", "a.Sb", false},
    {"*/w", ".E/w", true},
    {"*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false},
    {NULL, "a", false},
};

TEST_EACH(patterns_match_by_whole_segments, COUNT(cases))
{
    ck_assert_int_eq(h5ckpt_pattern_matches(cases[_i].pattern, cases[_i].path), cases[_i].matches);
}
