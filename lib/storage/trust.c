#include "storage/trust.h"

#include "base/hash.h"

#include <stdatomic.h>
#include <time.h>

enum { SLOTS = 16384 };

/* A claim's hash, in the slot that it selects. There is no lock for a fork to leave held. */
static _Atomic uint64_t slots[SLOTS], epoch;

static uint64_t hash_of(struct hc_claim claim)
{
    return XXH3_64bits_withSeed(&claim, sizeof claim, epoch) | UINT64_C(1) << 63;
}

bool hc_trust_holds(struct hc_claim claim)
{
    uint64_t hash = hash_of(claim);
    return slots[hash % SLOTS] == hash;
}

void hc_trust_add(struct hc_claim claim)
{
    uint64_t hash = hash_of(claim);
    if (claim.identity.modified / 1000000000 + HC_SETTLING_SECONDS <= (uint64_t)time(NULL))
        slots[hash % SLOTS] = hash;
}

void hc_trust_add_written(const struct hc_storage *folder, const char *name, uint64_t content)
{
    struct hc_facts facts;
    if (!hc_stat(folder, name, &facts, NULL) && facts.kind == HC_REGULAR)
        hc_trust_add((struct hc_claim){facts.identity, facts.size, content});
}

void hc_trust_forget_all(void)
{
    epoch++;
}
