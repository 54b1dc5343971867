#include "hdf5/driver.h"

#include <string.h>

void hc_driver_class_init(H5FD_class_t *class, const char *name, int value)
{
    static const H5FD_mem_t raw_data_apart[] = H5FD_FLMAP_DICHOTOMY;
    memset(class, 0, sizeof *class);
#if H5_VERSION_GE(1, 13, 0)
    class->version = H5FD_CLASS_VERSION;
    class->value = value;
#else
    (void)value;
#endif
    class->name = name;
    class->maxaddr = (haddr_t)INT64_MAX;
    class->fc_degree = H5F_CLOSE_WEAK;
    memcpy(class->fl_map, raw_data_apart, sizeof class->fl_map);
}
