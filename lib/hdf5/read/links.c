#include "hdf5/read/links.h"

#include <stdlib.h>
#include <string.h>

#if H5_VERSION_GE(1, 12, 0)
typedef H5L_info2_t link_info;
#define iterate_links H5Literate2
#define get_link_info H5Lget_info2
#else
typedef H5L_info_t link_info;
#define iterate_links H5Literate
#define get_link_info H5Lget_info
#endif

enum { MOST_SOFT_LINKS = 16 }; /* in one look-up, as in libhdf5 */
enum { STEPS_PER_LOOKUP = 32, WIDE_GROUP = 1000 };
/* The bytes that the catalog and the walk keep for a link, apart from its name. */
enum { BYTES_PER_LINK = 256 };

struct link_listing {
    struct hc_container *h5;
    struct hc_links *links;
    h5ckpt_status status;
    h5ckpt_error **err;
};

static uint64_t address_of(const struct hc_container *h5, const link_info *info)
{
    if (info->type != H5L_TYPE_HARD)
        return HC_NO_ADDRESS;
#if H5_VERSION_GE(1, 12, 0)
    haddr_t address;
    return H5VLnative_token_to_addr(h5->id, info->u.token, &address) < 0 ? HC_NO_ADDRESS : address;
#else
    (void)h5;
    return info->u.address;
#endif
}

static herr_t collect(hid_t group, const char *name, const link_info *info, void *context)
{
    (void)group;
    struct link_listing *listing = context;
    listing->status =
        hc_container_spend(listing->h5, HC_BUDGET_MEMORY, BYTES_PER_LINK + strlen(name), 1, listing->err);
    if (listing->status)
        return H5_ITER_STOP;
    struct hc_link link = {hc_arena_string(&listing->links->names, name), address_of(listing->h5, info),
                           info->corder_valid ? info->corder : 0, info->type};
    if (link.type == H5L_TYPE_HARD && link.address == HC_NO_ADDRESS)
        listing->status = hc_fail(listing->err, H5CKPT_ERR_FORMAT, "the link '%.200s' has no address", name);
    else if (!link.name || !HC_APPEND(&listing->links->list, link))
        listing->status = hc_nomem(listing->err);
    return listing->status ? H5_ITER_STOP : H5_ITER_CONT;
}

static int by_order(const void *left, const void *right)
{
    const struct hc_link *a = left, *b = right;
    return a->order != b->order ? (a->order > b->order) - (a->order < b->order) : strcmp(a->name, b->name);
}

h5ckpt_status hc_links_list(struct hc_container *h5, hid_t group, struct hc_links *links, h5ckpt_error **err)
{
    H5G_info_t about;
    if (H5Gget_info(group, &about) < 0)
        return hc_container_fail(h5, "the group", err);
    /* A wide group's links come in the order of their hashes, from all over its heap. */
    bool wide = about.nlinks > WIDE_GROUP;
    struct link_listing listing = {h5, links, H5CKPT_OK, err};
    if ((wide && !hc_container_widen_cache(h5, true)) ||
        iterate_links(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, collect, &listing) < 0)
        listing.status = hc_container_fail(h5, "the group's links", err);
    if (wide && !hc_container_widen_cache(h5, false) && !listing.status)
        listing.status = hc_container_fail(h5, "the group's links", err);
    if (!listing.status)
        HC_SORT(&links->list, by_order);
    return listing.status;
}

void hc_links_free(struct hc_links *links)
{
    free(links->list.items);
    hc_arena_free(&links->names);
}

/* `name` has no slash, so nothing is traversed. An absent link has the type H5L_TYPE_ERROR. */
static h5ckpt_status look_up(struct hc_container *h5, hid_t group, const char *name, link_info *info,
                             h5ckpt_error **err)
{
    *info = (link_info){.type = H5L_TYPE_ERROR};
    htri_t exists = H5Lexists(group, name, H5P_DEFAULT);
    if (exists < 0 || (exists && get_link_info(group, name, info, H5P_DEFAULT) < 0))
        return hc_container_fail(h5, "the group's links", err);
    return H5CKPT_OK;
}

h5ckpt_status hc_link_find(struct hc_container *h5, hid_t group, const char *name, uint64_t *address,
                           h5ckpt_error **err)
{
    link_info info;
    h5ckpt_status status = look_up(h5, group, name, &info, err);
    *address = status ? HC_NO_ADDRESS : address_of(h5, &info);
    return status;
}

static h5ckpt_status refuse_outside(H5L_type_t type, h5ckpt_error **err)
{
    return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s link is refused, since it leads outside the file",
                   type == H5L_TYPE_EXTERNAL ? "an external" : "a user-defined");
}

/* A path that is being followed. */
struct lookup {
    struct hc_container *h5;
    bool allow_virtual;
    uint64_t address;
    char *path, *rest;
    unsigned soft_links;
};

/* Puts the soft link's target before the rest of the path. */
static h5ckpt_status splice(struct lookup *lookup, hid_t group, const char *name, size_t size,
                            h5ckpt_error **err)
{
    char *target = hc_array(size + 1, 1);
    if (!target)
        return hc_nomem(err);
    h5ckpt_status status = H5CKPT_OK;
    if (H5Lget_val(group, name, target, size, H5P_DEFAULT) < 0)
        status = hc_container_fail(lookup->h5, "a soft link", err);
    if (!status && target[0] == '/')
        lookup->address = lookup->h5->root;
    char *path = status ? NULL : hc_format("%s/%s", target, lookup->rest);
    free(target);
    if (!path)
        return status ? status : hc_nomem(err);
    free(lookup->path);
    lookup->path = lookup->rest = path;
    return hc_container_spend(lookup->h5, HC_BUDGET_STEPS, strlen(path) / 16, 1, err);
}

static h5ckpt_status step(struct lookup *lookup, const char *name, h5ckpt_error **err)
{
    struct hc_object group;
    link_info info = {.type = H5L_TYPE_ERROR};
    h5ckpt_status status = hc_object_open(lookup->h5, lookup->address, lookup->allow_virtual, &group, err);
    if (!status)
        status = hc_container_spend(lookup->h5, HC_BUDGET_STEPS, STEPS_PER_LOOKUP, 1, err);
    if (!status && group.kind == H5I_GROUP)
        status = look_up(lookup->h5, group.id, name, &info, err);
    if (!status && info.type == H5L_TYPE_SOFT && lookup->soft_links++ < MOST_SOFT_LINKS)
        status = splice(lookup, group.id, name, info.u.val_size, err);
    else if (!status && info.type >= H5L_TYPE_UD_MIN)
        status = refuse_outside(info.type, err);
    else if (!status)
        lookup->address = address_of(lookup->h5, &info);
    hc_hdf5_release(group.id);
    return status;
}

h5ckpt_status hc_link_resolve(struct hc_container *h5, uint64_t group, const struct hc_link *link,
                              bool allow_virtual, uint64_t *address, h5ckpt_error **err)
{
    *address = link->address;
    if (link->type == H5L_TYPE_HARD)
        return H5CKPT_OK;
    if (link->type != H5L_TYPE_SOFT)
        return refuse_outside(link->type, err);
    struct lookup lookup = {h5, allow_virtual, group, hc_format("%s", link->name)};
    if (!lookup.path)
        return hc_nomem(err);
    h5ckpt_status status = H5CKPT_OK;
    for (lookup.rest = lookup.path; !status && *lookup.rest && lookup.address != HC_NO_ADDRESS;) {
        char *name = lookup.rest;
        lookup.rest += strcspn(name, "/");
        if (*lookup.rest)
            *lookup.rest++ = '\0';
        if (*name && strcmp(name, ".") != 0)
            status = step(&lookup, name, err);
    }
    free(lookup.path);
    *address = lookup.address;
    return status;
}
