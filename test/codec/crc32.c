#include "codec/crc32.h"
#include "support.h"

TEST(crcs_have_their_published_check_values)
{
    ck_assert_uint_eq(hc_crc32(0, "123456789", 9), 0xcbf43926);
    ck_assert_uint_eq(hc_crc32c(0, "123456789", 9), 0xe3069283);
}
END_TEST

TEST(joined_crcs_are_those_of_the_whole)
{
    enum { SIZE = 1 << 20 };
    uint64_t seed = 1;
    char *bytes = scratch(SIZE);
    random_fill(&seed, bytes, SIZE);
    for (int i = 0; i < 50; i++) {
        uint32_t second = i < 2 ? (uint32_t)i * SIZE : (uint32_t)random_below(&seed, SIZE),
                 first = SIZE - second;
        ck_assert_uint_eq(
            hc_crc32c_join(hc_crc32c(0, bytes, first), hc_crc32c(0, bytes + first, second), second),
            hc_crc32c(0, bytes, SIZE));
    }
}
END_TEST
