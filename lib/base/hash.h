/* XXH3-64. Where libxxhash has its x86 dispatcher, the header below reroutes the calls to the widest vector
 * unit; the values are the same. */
#ifndef HC_BASE_HASH_H
#define HC_BASE_HASH_H

#include <xxhash.h>
#ifdef HC_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#endif
