/* h5ckpt inside a program that flushes subnormals, or rounds another way. */
#include "support.h"

#include <fenv.h>
#include <math.h>
#ifdef __SSE2_MATH__
#include <xmmintrin.h>
#endif

static const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

static bool flushes(void)
{
    volatile float small = 1e-30F, product = small * 1e-10F;
    return product == 0;
}

/* As the start-up code of -Ofast does. */
static void flush_subnormals(void)
{
#ifdef __SSE2_MATH__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static void convert(const char *from, h5ckpt_dtype dtype, const char *to)
{
    h5ckpt_convert_options options = {.struct_size = sizeof options,
                                      .flags = H5CKPT_CONVERT_SKIP_UNSUPPORTED,
                                      .save = SAVE_OPTIONS(.cast_floats = dtype, .threads = 4)};
    OK(h5ckpt_convert(open_file(from), to, &options, ERR));
}

/* Enough values for several threads, down to the subnormals of every type. */
static void save_values(void)
{
    enum { N = 1 << 20 };
    uint64_t seed = 5;
    double *wide = scratch(N * sizeof *wide);
    float *narrow = scratch(N * sizeof *narrow);
    for (size_t i = 0; i < N; i++)
        narrow[i] = (float)(wide[i] = ldexp((double)(int64_t)random_next(&seed), -(int)(i % 170) - 50));
    h5ckpt_graph *graph = new_graph();
    H5CKPT_BIND(h5ckpt_root(graph), "wide", wide, N);
    H5CKPT_BIND(h5ckpt_root(graph), "narrow", narrow, N);
    OK(h5ckpt_save(graph, "values.h5", NULL, ERR));
}

TEST_EACH(the_hosts_floating_point_mode_changes_no_value_and_stays, COUNT(roundings))
{
    save_values();
    run(TEST_PYTHON
        " -c \"import h5py, numpy; f = h5py.File('attributes.h5', 'w'); f['w'] = [1.0]; "
        "f.attrs.update(a=0.1, b=numpy.float32(1e-40), c=numpy.complex64(1e-40 + 0.3j), d=1e-310)\"",
        NULL);
    const struct {
        const char *path;
        h5ckpt_dtype dtype;
    } cases[] = {{"values.h5", H5CKPT_F64},
                 {"values.h5", H5CKPT_F32},
                 {"values.h5", H5CKPT_F16},
                 {"values.h5", H5CKPT_BF16},
                 {"attributes.h5"},
                 {data_path("tfjs/quantised")},
                 {data_path("gguf/quantised/quantised.gguf")}};
    for (size_t i = 0; i < COUNT(cases); i++)
        convert(cases[i].path, cases[i].dtype, format("wanted%zu.h5", i));
    flush_subnormals();
    bool flushed = flushes();
    ck_assert_int_eq(fesetround(roundings[_i]), 0);
    for (size_t i = 0; i < COUNT(cases); i++) {
        convert(cases[i].path, cases[i].dtype, format("found%zu.h5", i));
        run(format("cmp wanted%zu.h5 found%zu.h5", i, i), NULL);
    }
    ck_assert(fegetround() == roundings[_i] && flushes() == flushed);
}
END_TEST
