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

struct index_reading {
    h5ckpt_file *file;
    hc_read_shard read;
    void *context;
    struct hc_map opened, identities;
};

/* One file under many names would be parsed once for each. */
static h5ckpt_status read_once(struct index_reading *index, struct hc_shard *shard, h5ckpt_error **err)
{
    if (hc_map_find(&index->opened, shard->name, strlen(shard->name), NULL))
        return H5CKPT_OK;
    h5ckpt_status status = hc_file_add_sibling(index->file, shard->name, &shard->number, err);
    if (status)
        return status;
    struct hc_identity stored = hc_stored_identity(index->file, shard->number);
    const uint64_t identity[] = {stored.device, stored.inode};
    if (hc_map_find(&index->identities, identity, sizeof identity, NULL))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the index has a second name, '%s', for one shard",
                       shard->name);
    if (!hc_map_add(&index->opened, shard->name, strlen(shard->name), 0) ||
        !hc_map_add(&index->identities, identity, sizeof identity, 0))
        return hc_nomem(err);
    status = index->read(index->context, shard, err);
    if (status)
        hc_error_prefix(err, "%s", shard->name);
    return status;
}

/* Of one file's name, or a list of them. */
static const char *shard_name(const json_t *names, size_t position)
{
    return json_string_value(json_is_array(names) ? json_array_get(names, position) : names);
}

h5ckpt_status hc_weight_map_read(const struct hc_probe *probe, bool has_groups, hc_read_shard read,
                                 void *context, h5ckpt_error **err)
{
    json_t *weight_map = hc_json_member(probe->json, HC_WEIGHT_MAP);
    if (!json_is_object(weight_map))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "\"" HC_WEIGHT_MAP "\" is not an object");
    struct index_reading index = {probe->file, read, context};
    struct hc_map found = {0};
    struct hc_item *members;
    size_t count;
    h5ckpt_status status = hc_json_list_members(weight_map, &members, &count, err);
    for (size_t i = 0; !status && i < count; i++) {
        const char *key = members[i].name;
        const json_t *names = members[i].value;
        for (size_t k = 0; !status && k < hc_max(json_array_size(names), 1); k++) {
            struct hc_shard shard = {has_groups ? shard_name(names, k) : json_string_value(names), 0,
                                     weight_map, &found};
            status = shard.name ? read_once(&index, &shard, err)
                                : hc_fail(err, H5CKPT_ERR_FORMAT,
                                          "\"" HC_WEIGHT_MAP "\" gives no file name for '%s'", key);
        }
        if (!status && !has_groups && !hc_map_find(&found, key, strlen(key), NULL))
            status = hc_fail(err, H5CKPT_ERR_FORMAT, "the index expects '%s' in %s, which lacks it", key,
                             json_string_value(names));
    }
    free(members);
    hc_map_free(&index.opened);
    hc_map_free(&index.identities);
    hc_map_free(&found);
    return status;
}

const char *hc_weight_map_first(json_t *document)
{
    return shard_name(json_object_iter_value(json_object_iter(hc_json_member(document, HC_WEIGHT_MAP))), 0);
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
            const char *name = shard_name(names, k);
            status = name ? shards->add_shard(shards->context, name, err) : H5CKPT_OK;
        }
    }
    free(members);
    return status;
}
