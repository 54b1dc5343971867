#include "rules/compile.h"

#include "base/error.h"
#include "base/path.h"

#include <stdlib.h>
#include <string.h>

static const char *raw_name(struct hc_automaton *automaton, struct hc_segment segment)
{
    struct hc_name name;
    /* A name too long to unescape is too long for any node. Kept escaped, it matches nothing, as it should.
     */
    if (!hc_unescape(segment, &name))
        return hc_arena_text(&automaton->arena, segment.text, segment.length);
    return hc_arena_string(&automaton->arena, name.text);
}

/* Moves the rule's end along the path. */
static bool add_segments(struct hc_automaton *automaton, struct hc_rule *rule, const char *path)
{
    for (struct hc_segment segment; hc_path_next(&path, &segment);) {
        if (hc_segment_is(segment, HC_ATTRIBUTES))
            continue;
        enum hc_segment_kind pattern_kind = hc_segment_is(segment, "**") ? HC_ANY_DEPTH : HC_GLOB;
        const char *name = raw_name(automaton, segment);
        if (!name || !hc_trie_extend(&automaton->trie, &rule->end,
                                     rule->kind == HC_RENAME ? HC_LITERAL : pattern_kind, name))
            return false;
    }
    return true;
}

/* The same path or pattern with an edge for each dot. */
static const char *spelled_by_words(struct hc_automaton *automaton, const char *path)
{
    char *copy = hc_arena_string(&automaton->arena, path);
    const char *rest = copy;
    for (struct hc_segment segment; copy && hc_path_next(&rest, &segment);) {
        bool is_special = hc_segment_is(segment, HC_ATTRIBUTES) || hc_segment_is(segment, ".E");
        for (char *at = copy + (segment.text - copy); !is_special && at < rest; at++) {
            if (*at == '.')
                *at = '/';
        }
    }
    return copy;
}

static bool add_pattern(struct hc_automaton *automaton, struct hc_rule *rule, const char *pattern)
{
    const char *spelled = rule->by_words ? spelled_by_words(automaton, pattern) : pattern;
    rule->miss = hc_arena_format(&automaton->arena, "%s '%s' matches nothing",
                                 rule->kind == HC_INCLUDE ? "include" : "exclude", pattern);
    return spelled && rule->miss && add_segments(automaton, rule, spelled);
}

/* Cuts "a/b/c*" into the path "a/b/" and the raw prefix "c". Without a star the prefix is NULL. */
static bool split_side(struct hc_automaton *automaton, const char *side, const char **path,
                       const char **prefix)
{
    *path = side;
    *prefix = NULL;
    if (!hc_ends_with(side, "*"))
        return true;
    const char *slash = strrchr(side, '/'), *last = slash ? slash + 1 : side;
    *path = hc_arena_text(&automaton->arena, side, (size_t)(last - side));
    *prefix = raw_name(automaton, (struct hc_segment){last, strlen(last) - 1});
    return *path && *prefix;
}

static h5ckpt_status check_rename(h5ckpt_rename rename, h5ckpt_error **err)
{
    if (!rename.program || !rename.file)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a rename has a NULL side; \"\" stands for no prefix");
    if (hc_ends_with(rename.program, "*") != hc_ends_with(rename.file, "*"))
        return hc_fail(err, H5CKPT_ERR_INVALID, "rename '%s' = '%s': both sides must end in '*', or neither",
                       rename.program, rename.file);
    return H5CKPT_OK;
}

static bool add_rename(struct hc_automaton *automaton, struct hc_rule *rule, h5ckpt_rename rename,
                       bool reversed)
{
    const char *from = reversed ? rename.file : rename.program, *to = reversed ? rename.program : rename.file;
    const char *from_path, *from_prefix;
    if (rule->by_words &&
        (!(from = spelled_by_words(automaton, from)) || !(to = spelled_by_words(automaton, to))))
        return false;
    if (!split_side(automaton, from, &from_path, &from_prefix) ||
        !split_side(automaton, to, &rule->to_path, &rule->to_prefix) ||
        !add_segments(automaton, rule, from_path) ||
        (from_prefix && !hc_trie_extend(&automaton->trie, &rule->end, HC_PREFIX, from_prefix)))
        return false;
    rule->from_prefix_length = from_prefix ? strlen(from_prefix) : 0;
    rule->priority = from_prefix ? rule->from_prefix_length : SIZE_MAX;
    automaton->has_renames = true;
    rule->miss =
        hc_arena_format(&automaton->arena, "rename '%s' = '%s' matches nothing", rename.program, rename.file);
    return rule->miss != NULL;
}

static bool add_rules(struct hc_automaton *automaton, const struct hc_rules *rules, bool by_words)
{
    const char *const *lists[] = {
        [HC_INCLUDE] = rules->include, [HC_EXCLUDE] = rules->exclude, [HC_ALLOW] = rules->allow_only};
    size_t number = 0;
    bool fine = true;
    for (enum hc_rule_kind kind = HC_INCLUDE; kind <= HC_RENAME; kind++) {
        for (size_t i = 0; fine && (kind == HC_RENAME ? i < rules->n_renames : lists[kind] && lists[kind][i]);
             i++, number++) {
            fine = HC_RESERVE(&automaton->rules, number + 1);
            if (!fine || (rules->by_words && rules->by_words[number]) != by_words)
                continue;
            struct hc_rule *rule = &automaton->rules.items[number];
            *rule = (struct hc_rule){kind, .end = by_words ? automaton->words_root : 0, .by_words = by_words};
            fine = kind == HC_RENAME ? add_rename(automaton, rule, rules->renames[i], rules->reversed)
                                     : add_pattern(automaton, rule, lists[kind][i]);
        }
    }
    automaton->rules.count = number;
    return fine;
}

h5ckpt_status hc_rules_compile(struct hc_automaton *automaton, const struct hc_rules *rules,
                               h5ckpt_error **err)
{
    if (rules->n_renames && !rules->renames)
        return hc_fail(err, H5CKPT_ERR_INVALID, "n_renames is %zu, but renames is NULL", rules->n_renames);
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < rules->n_renames; i++)
        status = check_rename(rules->renames[i], err);
    if (status)
        return status;
    bool fine = hc_trie_init(&automaton->trie) && add_rules(automaton, rules, false);
    if (fine && rules->by_words)
        fine = hc_trie_extend(&automaton->trie, &automaton->words_root, HC_OTHER_ROOT, "") &&
               add_rules(automaton, rules, true);
    return fine ? H5CKPT_OK : hc_nomem(err);
}
