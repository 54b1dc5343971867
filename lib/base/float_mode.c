#include "base/float_mode.h"

#ifdef __SSE2_MATH__
#include <xmmintrin.h>
#endif

/* On x86, saving and loading the whole environment takes longer than casting a short row. */
static bool is_known_to_be_default(void)
{
#ifdef __SSE2_MATH__
    return (_mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK) == _MM_MASK_MASK && fegetround() == FE_TONEAREST;
#else
    return false;
#endif
}

void hc_float_mode_reset(struct hc_float_mode *host)
{
    host->is_saved = !is_known_to_be_default() && fegetenv(&host->saved) == 0;
    if (host->is_saved)
        (void)fesetenv(FE_DFL_ENV);
}

void hc_float_mode_restore(const struct hc_float_mode *host)
{
    if (host->is_saved)
        (void)fesetenv(&host->saved);
}
