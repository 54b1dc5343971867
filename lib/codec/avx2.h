/* For loops that are compiled a second time, for vectors twice as wide. HC_FOR_AVX2 marks a function that
 * only calls them, and that may run if HC_HAS_AVX2. target_clones would need a loader with indirect
 * functions. */
#ifndef HC_CODEC_AVX2_H
#define HC_CODEC_AVX2_H

#ifdef __x86_64__
#define HC_FOR_AVX2 __attribute__((target("avx2"), flatten))
#define HC_HAS_AVX2 __builtin_cpu_supports("avx2")
#else
#define HC_FOR_AVX2
#define HC_HAS_AVX2 0
#endif

#endif
