#include "foreign/torch/hidden.h"

#include "base/error.h"
#include "foreign/torch/tensor.h"

#include <stdlib.h>
#include <string.h>

enum { COST_OF_VISIT = 64, COST_OF_PROBLEM = 256 };

struct hidden_search {
    struct hc_torch_tree *tree;
    const char *key;
    HC_VECTOR(struct hc_py *) waiting;
    struct hc_map seen;
    h5ckpt_error **err;
};

static bool push(struct hidden_search *search, struct hc_py *value)
{
    uintptr_t address = (uintptr_t)value;
    if (!value || value->kind < HC_PY_TUPLE || hc_map_find(&search->seen, &address, sizeof address, NULL))
        return true;
    return hc_map_add(&search->seen, &address, sizeof address, 0) && HC_APPEND(&search->waiting, value);
}

static bool is_array(struct hc_py *value)
{
    struct hc_python_tensor tensor;
    return hc_torch_is_tensor(value) || (hc_python_tensor_of(value, &tensor) && tensor.is_numpy_array);
}

/* Anything else there is a flag that a library has set. */
static h5ckpt_status find_array(struct hidden_search *search, struct hc_py *top, bool *found)
{
    h5ckpt_status status = push(search, top) ? H5CKPT_OK : hc_nomem(search->err);
    while (!status && !*found && search->waiting.count) {
        struct hc_py *value = search->waiting.items[--search->waiting.count];
        *found = is_array(value);
        bool fine = push(search, value->arguments) && push(search, value->state);
        for (size_t i = 0; fine && i < value->count; i++)
            fine = push(search, value->items[i]);
        status = fine ? hc_torch_spend(search->tree, COST_OF_VISIT + value->count, search->err)
                      : hc_nomem(search->err);
    }
    search->waiting.count = 0;
    hc_map_free(&search->seen);
    return status;
}

/* `name` is NULL unless the place is one attribute. */
static h5ckpt_status note(struct hidden_search *search, struct hc_py *value, const char *place,
                          const char *name)
{
    struct hc_torch_tree *tree = search->tree;
    bool found = false;
    h5ckpt_status status = find_array(search, value, &found);
    if (status || !found)
        return status;
    struct hc_problem problem = {H5CKPT_ERR_UNSUPPORTED};
    status =
        name ? hc_file_leave_out(tree->file, problem, search->err,
                                 "the tensor in attribute '%.200s' of %.400s was not read", name, search->key)
             : hc_file_leave_out(tree->file, problem, search->err, "the tensor in %s of %.400s was not read",
                                 place, search->key);
    if (status)
        return status;
    const hc_problems *left_out = &tree->file->left_out;
    return hc_torch_spend(tree, COST_OF_PROBLEM + strlen(left_out->items[left_out->count - 1].message),
                          search->err);
}

h5ckpt_status hc_torch_note_hidden(struct hc_torch_tree *tree, const struct hc_py *holder, const char *key,
                                   h5ckpt_error **err)
{
    struct hidden_search search = {tree, key, .err = err};
    /* The attributes of any other container are its items. */
    bool has_attributes =
        hc_torch_is_tensor(holder) || !strcmp(hc_py_maker(holder), "collections.OrderedDict");
    struct hc_py *state = has_attributes ? hc_torch_state_of(holder) : NULL;
    bool has_names = state && state->kind == HC_PY_DICT;
    h5ckpt_status status =
        has_names ? hc_torch_spend(tree, state->count, err) : note(&search, state, "the state", NULL);
    for (size_t i = 0; !status && has_names && i + 1 < state->count; i += 2)
        status = note(&search, state->items[i + 1], "the state", hc_py_string(state->items[i]));
    for (size_t i = 0; !status && holder->has_pairs && i < holder->count; i += 2)
        status = note(&search, holder->items[i], "a key", NULL);
    free(search.waiting.items);
    return status;
}
