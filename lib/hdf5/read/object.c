#include "hdf5/read/object.h"

static hid_t open_at(const struct hc_container *h5, uint64_t address)
{
#if H5_VERSION_GE(1, 12, 0)
    H5O_token_t token;
    return H5VLnative_addr_to_token(h5->id, address, &token) < 0 ? H5I_INVALID_HID
                                                                 : H5Oopen_by_token(h5->id, token);
#else
    return H5Oopen_by_addr(h5->id, address);
#endif
}

h5ckpt_status hc_object_open(struct hc_container *h5, uint64_t address, bool allow_virtual,
                             struct hc_object *object, h5ckpt_error **err)
{
    *object = (struct hc_object){H5I_INVALID_HID, H5I_BADID, address};
    h5ckpt_status status = hc_messages_check(h5, address, allow_virtual, &object->outline, err);
    if (!status)
        object->id = open_at(h5, address);
    hc_container_drop_kept(h5);
    if (status)
        return status;
    if (object->id < 0)
        return hc_container_fail(h5, "the object", err);
    object->kind = H5Iget_type(object->id);
    return H5CKPT_OK;
}
