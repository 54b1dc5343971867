/* IEEE 754's default mode for a stretch of this thread's work: rounding to nearest, subnormals kept, no
 * traps. A program that was linked with -Ofast flushes subnormals, and its threads pass their mode on to
 * ours. No callback of the program's should run within the stretch. */
#ifndef HC_BASE_FLOAT_MODE_H
#define HC_BASE_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>

struct hc_float_mode {
    bool is_saved;
    fenv_t saved;
};

void hc_float_mode_reset(struct hc_float_mode *host);
void hc_float_mode_restore(const struct hc_float_mode *host);

#endif
