#include "hdf5/driver.h"

#include <string.h>

static haddr_t get_end(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return ((const struct hc_driver_file *)file)->end;
}

static herr_t set_end(H5FD_t *file, H5FD_mem_t type, haddr_t end)
{
    (void)type;
    ((struct hc_driver_file *)file)->end = end;
    return 0;
}

hid_t hc_driver_register(H5FD_class_t class, int value)
{
    static const H5FD_mem_t raw_data_apart[] = H5FD_FLMAP_DICHOTOMY;
#if H5_VERSION_GE(1, 13, 0)
    class.version = H5FD_CLASS_VERSION;
    class.value = value;
#else
    (void)value;
#endif
    class.maxaddr = (haddr_t)INT64_MAX;
    class.fc_degree = H5F_CLOSE_WEAK;
    class.fapl_size = sizeof(void *);
    class.get_eoa = get_end;
    class.set_eoa = set_end;
    class.get_eof = class.get_eof ? class.get_eof : get_end;
    memcpy(class.fl_map, raw_data_apart, sizeof class.fl_map);
    return H5FDregister(&class);
}
