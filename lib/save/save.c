/* The public calls that save a graph at once. */
#include "base/error.h"
#include "base/options.h"
#include "save/pipeline.h"
#include "team/team.h"

h5ckpt_status h5ckpt_save(h5ckpt_graph *graph, const char *path, const h5ckpt_save_options *options,
                          h5ckpt_error **err)
{
    h5ckpt_save_options checked;
    h5ckpt_status status = hc_save_options_copy(&checked, options, err);
    return status
               ? status
               : hc_save(&(struct hc_save_request){.graph = graph, .path = path, .options = &checked}, err);
}

h5ckpt_status h5ckpt_save_memory(h5ckpt_graph *graph, const h5ckpt_save_options *options, void **data,
                                 size_t *size, h5ckpt_error **err)
{
    if (data)
        *data = NULL;
    if (!data || !size)
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_save_memory: `data` or `size` is NULL");
    *size = 0;
    h5ckpt_save_options checked;
    h5ckpt_status status = hc_save_options_copy(&checked, options, err);
    if (status)
        return status;
    struct hc_save save;
    status = hc_save_plan(
        &save, &(struct hc_save_request){.graph = graph, .to_memory = true, .options = &checked}, err);
    if (!status)
        status = hc_save_publish(&save, hc_save_write(&save, err), err);
    if (!status) {
        *data = save.publication.main.state;
        *size = save.publication.main.size;
        save.publication.main.state = NULL;
    }
    return hc_save_end(&save, status, err);
}

h5ckpt_status h5ckpt_team_save(const h5ckpt_team *team, h5ckpt_graph *graph, const char *path,
                               const h5ckpt_save_options *options, h5ckpt_error **err)
{
    h5ckpt_team checked;
    h5ckpt_save_options checked_options;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_team_copy(&checked, team, &error);
    if (!status)
        status = hc_team_agree(&checked, hc_save_options_copy(&checked_options, options, &error), &error);
    if (!status)
        status =
            hc_save(&(struct hc_save_request){&checked, graph, path, .options = &checked_options}, &error);
    hc_error_move(err, error);
    return status;
}
