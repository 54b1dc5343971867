#include "open/only_model.h"

#include "base/error.h"
#include "registry/registry.h"
#include "storage/file_names.h"
#include "storage/storage.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum role { NO_MODEL, MODEL, PIECE, SIDE_FILE, N_ROLES };

struct model_search {
    const char *folder;
    /* By role, the paths that sort first, so that the answer does not depend on the file system. */
    char *first[N_ROLES][2];
    bool has_config;
};

/* The name's words in lower case, with a space on both sides of each: " model 00001 of 00002 pt ". A number
 * is a word, and a capital after a small letter begins one. */
struct words {
    char text[2 * sizeof(struct hc_file_name) + 2];
};

static struct words words_of(const char *name)
{
    enum kind { OTHER, DIGIT, SMALL, CAPITAL } last = OTHER;
    struct words words = {" "};
    char *out = words.text + 1;
    for (const char *at = name; *at && at < name + sizeof(struct hc_file_name) - 1; at++) {
        enum kind kind = *at >= '0' && *at <= '9'   ? DIGIT
                         : *at >= 'a' && *at <= 'z' ? SMALL
                         : *at >= 'A' && *at <= 'Z' ? CAPITAL
                                                    : OTHER;
        if (last != OTHER && kind != last && !(last == CAPITAL && kind == SMALL))
            *out++ = ' ';
        if (kind != OTHER)
            *out++ = (char)(kind == CAPITAL ? *at - 'A' + 'a' : *at);
        last = kind;
    }
    *out = ' ';
    return words;
}

/* As in model_1.safetensors, the number may count pieces as well as steps. In resnet_50.pt it does neither.
 */
static bool may_count_pieces(const char *name)
{
    static const char *const cut_by_hand[] = {"* safetensors ", "* pt ",     "* pth ",
                                              "* bin ",         "* np[yz] ", NULL};
    static const char *const counted[] = {
        " ",        "* model ", "* weights ", "* params ", "* tensors ",      "* layer ", "* layers ",
        "* block ", "* chunk ", "* split ",   "* piece ",  "* consolidated ", NULL};
    struct words words = words_of(name);
    if (!hc_matches_any(words.text, cut_by_hand))
        return false;
    char *end = words.text + strlen(words.text) - 1;
    while (*--end != ' ') /* the ending */
        ;
    if (end == words.text || !strchr("0123456789", end[-1]))
        return false;
    while (*--end != ' ') /* the number */
        ;
    end[1] = '\0';
    return hc_matches_any(words.text, counted);
}

/* The patterns are over words. They cover what transformers, Accelerate, DeepSpeed, FSDP, Megatron, Keras and
 * llama.cpp write beside a model, and the names that people give to the same things. */
static enum role role_of(const char *name)
{
    static const char *const side_files[] = {
        "* optim *",         "* optimizer*",   "* optimiser*",    " opt pt*",
        " opt [0-9] pt*",    "* opt state*",   "* scheduler*",    "* sched *",
        "* scaler *",        "* rng *",        "* random state*", "* args *",
        "* arguments *",     "* hparams *",    " config *",       "* trainer state*",
        "* training state*", "* extra state*", "* sampler *",     "* dataloader *",
        " tokenizer *",      " vocab *",       " stats *",        " metrics *",
        " metadata *",       " mmproj *",      " imatrix *",      NULL};
    static const char *const pieces[] = {"*[0-9] of [0-9]*",
                                         "* [0-9][0-9][0-9][0-9][0-9] weights h 5 ",
                                         "* shard [0-9]*",
                                         "* part [0-9]*",
                                         " rank [0-9]*",
                                         "* [mpte]p rank [0-9]*",
                                         "* world size [0-9]*",
                                         "* 0000[0-9] safetensors ",
                                         "* distcp ",
                                         "* model rank [0-9]*",
                                         "* checkpoint rank [0-9]*",
                                         "* ckpt rank [0-9]*",
                                         "* model states *",
                                         NULL};
    static const char *const with_a_model[] = {"* and *", "* with *", "* without *", "* no *", NULL};
    /* Two endings suggest a model, but no format. */
    bool is_named =
        hc_is_named_as_model(name) || hc_ends_with(name, ".ckpt") || hc_ends_with(name, "model.bin");
    if (name[0] == '.' || !fnmatch(HC_CHECKPOINT_PREFIX "*.h5", name, 0) ||
        !fnmatch(HC_FAILURE_PREFIX "*.h5", name, 0))
        return NO_MODEL;
    struct words words = words_of(name);
    if (hc_matches_any(words.text, side_files) && !hc_matches_any(words.text, with_a_model))
        return is_named || hc_ends_with(name, ".bin") ? SIDE_FILE : NO_MODEL;
    /* GGUF's first split opens the others. */
    if (may_count_pieces(name) ||
        (hc_matches_any(words.text, pieces) && fnmatch("*-00001-of-[0-9]*.gguf", name, 0) != 0))
        return is_named || hc_ends_with(name, ".bin") ? PIECE : NO_MODEL;
    return is_named ? MODEL : NO_MODEL;
}

static h5ckpt_status consider(void *context, const char *name, h5ckpt_error **err)
{
    struct model_search *search = context;
    search->has_config |= !strcmp(name, "config.json") || !strcmp(name, "params.json");
    enum role role = role_of(name);
    if (role == NO_MODEL)
        return H5CKPT_OK;
    char *path = hc_format("%s%s%s", search->folder, hc_ends_with(search->folder, "/") ? "" : "/", name);
    if (!path)
        return hc_nomem(err);
    struct hc_facts facts;
    bool is_folder = !hc_look_for_folder(path, &facts, NULL) && facts.kind == HC_FOLDER;
    char **first = search->first[role];
    for (size_t i = 0; !is_folder && path && i < HC_COUNT(*search->first); i++) {
        if (first[i] && strcmp(first[i], path) < 0)
            continue;
        char *displaced = first[i];
        first[i] = path;
        path = displaced;
    }
    free(path);
    return H5CKPT_OK;
}

static bool can_have_shards(const char *path)
{
    return hc_ends_with(path, ".json") || hc_ends_with(path, ".index") ||
           !fnmatch("*-00001-of-*.gguf", path, 0);
}

/* A configuration describes one model, and its folder may have extras of any name: ema.pt, value_head.pt. */
static bool suits_a_config(const char *path)
{
    static const char *const signs[] = {"* model *",        "* weights *", "* checkpoint *", "* ckpt *",
                                        "* consolidated *", "* gguf ",     "* keras ",       NULL};
    struct words words = words_of(strrchr(path, '/') + 1);
    return can_have_shards(path) || (hc_matches_any(words.text, signs) && !strstr(words.text, " ema "));
}

static h5ckpt_status judge(const struct model_search *search, h5ckpt_error **err)
{
    const char *folder = search->folder, *model = search->first[MODEL][0], *piece = search->first[PIECE][0],
               *side_file = search->first[SIDE_FILE][0];
    if (search->first[MODEL][1])
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND,
                       "%s: the folder holds several models, such as %s and %s; name one", folder, model,
                       search->first[MODEL][1]);
    /* The pieces are then the model, whatever else is there. */
    if (piece && !(model && can_have_shards(model)))
        return hc_fail(
            err, H5CKPT_ERR_NOT_FOUND,
            "%s: the folder holds no model that is known to be whole: %s is named like a piece of one, "
            "and there is no index; name the file to open",
            folder, piece);
    if (model && search->has_config && !suits_a_config(model))
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND,
                       "%s: the folder holds no model that is known to be its configuration's, only %s; name "
                       "the file to open",
                       folder, model);
    if (!model && side_file)
        return hc_fail(err, H5CKPT_ERR_NOT_FOUND,
                       "%s: the folder holds no model, only side files such as %s; name the file to open",
                       folder, side_file);
    return model ? H5CKPT_OK
                 : hc_fail(err, H5CKPT_ERR_NOT_FOUND, "%s: the folder holds no model, and no ckpt-<step>.h5",
                           folder);
}

h5ckpt_status hc_find_only_model(const char *folder, char **path, h5ckpt_error **err)
{
    struct model_search search = {folder};
    h5ckpt_status status = hc_list(NULL, folder, consider, &search, err);
    if (!status)
        status = judge(&search, err);
    *path = status ? NULL : search.first[MODEL][0];
    for (size_t role = 0; role < N_ROLES; role++) {
        if (search.first[role][0] != *path)
            free(search.first[role][0]);
        free(search.first[role][1]);
    }
    return status;
}
