#include "foreign/container/weight_map.h"

#include "base/error.h"
#include "foreign/container/json.h"

#include <stdlib.h>
#include <string.h>

h5ckpt_status hc_shard_claim(struct hc_shard *shard, const char *tensor, bool *is_assigned,
                             h5ckpt_error **err)
{
    const char *assigned = json_string_value(hc_json_member(shard->weight_map, tensor));
    *is_assigned = assigned && !strcmp(assigned, shard->name);
    return !*is_assigned || hc_map_find(shard->found, tensor, strlen(tensor), NULL) ||
                   hc_map_add(shard->found, tensor, strlen(tensor), 0)
               ? H5CKPT_OK
               : hc_nomem(err);
}

/* One file under many names would be parsed once for each. */
static h5ckpt_status open_shard(h5ckpt_file *file, struct hc_shard *shard, struct hc_map *identities,
                                h5ckpt_error **err)
{
    h5ckpt_status status = hc_file_add_sibling(file, shard->name, &shard->number, err);
    if (status)
        return status;
    struct hc_identity stored = hc_stored_identity(file, shard->number);
    const uint64_t identity[] = {stored.device, stored.inode};
    if (hc_map_find(identities, identity, sizeof identity, NULL))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index has a second name, '%s', for one shard",
                       shard->name);
    return hc_map_add(identities, identity, sizeof identity, 0) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_weight_map_read(const struct hc_probe *probe, hc_read_shard read, void *context,
                                 h5ckpt_error **err)
{
    json_t *weight_map = hc_json_member(probe->json, HC_WEIGHT_MAP);
    if (!json_is_object(weight_map))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "\"" HC_WEIGHT_MAP "\" is not an object");
    struct hc_map opened = {0}, identities = {0}, found = {0};
    struct hc_item *members;
    size_t count;
    h5ckpt_status status = hc_json_list_members(weight_map, &members, &count, err);
    for (size_t i = 0; !status && i < count; i++) {
        const char *tensor = members[i].name;
        struct hc_shard shard = {json_string_value(members[i].value), 0, weight_map, &found};
        if (!shard.name) {
            status =
                hc_fail(err, H5CKPT_ERR_FORMAT, "\"" HC_WEIGHT_MAP "\" gives no file name for '%s'", tensor);
        } else if (!hc_map_find(&opened, shard.name, strlen(shard.name), NULL)) {
            status = hc_map_add(&opened, shard.name, strlen(shard.name), 0)
                         ? open_shard(probe->file, &shard, &identities, err)
                         : hc_nomem(err);
            if (!status && (status = read(context, &shard, err)))
                hc_error_prefix(err, "%s", shard.name);
        }
        if (!status && !hc_map_find(&found, tensor, strlen(tensor), NULL))
            status = hc_fail(err, H5CKPT_ERR_FORMAT, "the index expects '%s' in %s, which lacks it", tensor,
                             shard.name);
    }
    free(members);
    hc_map_free(&opened);
    hc_map_free(&identities);
    hc_map_free(&found);
    return status;
}

h5ckpt_status hc_weight_map_first(json_t *document, const char **name, h5ckpt_error **err)
{
    struct hc_item *members;
    size_t count;
    h5ckpt_status status =
        hc_json_list_members(hc_json_member(document, HC_WEIGHT_MAP), &members, &count, err);
    *name = !status && count ? json_string_value(members->value) : NULL;
    free(members);
    return status;
}

const char *hc_weight_map_shard(const json_t *names, size_t position)
{
    return json_string_value(json_is_array(names) ? json_array_get(names, position)
                             : position           ? NULL
                                                  : names);
}

h5ckpt_status hc_weight_map_list(const struct hc_probe *probe, struct hc_references *shards,
                                 h5ckpt_error **err)
{
    struct hc_item *members;
    size_t count;
    h5ckpt_status status =
        hc_json_list_members(hc_json_member(probe->json, HC_WEIGHT_MAP), &members, &count, err);
    for (size_t i = 0; !status && i < count; i++) {
        const json_t *names = members[i].value;
        for (size_t k = 0; !status && k < hc_max(json_array_size(names), 1); k++) {
            const char *name = hc_weight_map_shard(names, k);
            status = name ? shards->add_shard(shards->context, name, err) : H5CKPT_OK;
        }
    }
    free(members);
    return status;
}
