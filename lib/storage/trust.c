#include "storage/trust.h"

#include "base/hash.h"
#include "base/system.h"

#include <stdatomic.h>
#include <time.h>

/* The coarsest clock of a file system with hard links ticks once a second. */
enum { SLOTS = 16384, SETTLING_SECONDS = 2 };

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
    if (claim.identity.modified / 1000000000 + SETTLING_SECONDS <= (uint64_t)time(NULL))
        slots[hash % SLOTS] = hash;
}

void hc_trust_add_written(int fd, uint64_t content)
{
    struct stat about;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = time(NULL) - SETTLING_SECONDS}};
    if (futimens(fd, times) == 0 && fstat(fd, &about) == 0)
        hc_trust_add((struct hc_claim){
            {about.st_dev, about.st_ino, hc_modified_at(&about)}, (uint64_t)about.st_size, content});
}

void hc_trust_forget_all(void)
{
    epoch++;
}
