/* Which backend a path belongs to. */
#include "storage/backend.h"
#include "storage/storage.h"

const struct hc_storage *hc_storage_of(const char *path)
{
    static const struct hc_storage disk = {&hc_posix_backend, ""};
    (void)path;
    return &disk;
}
