/* Both C11 and C++17: the BIND macros refuse what does not fit an array, and nothing else. It prints the
 * lines that go wrong. */
#include <h5ckpt.h>

#include <stdio.h>
#include <stdlib.h>

static h5ckpt_node *root;
static int n_wrong;

static void expect(int line, h5ckpt_status wanted, h5ckpt_status found)
{
    if (found != wanted)
        n_wrong += printf("line %d: %s\n", line, h5ckpt_status_name(found));
    (void)h5ckpt_unbind(root, "x");
}

#define FITS(call) expect(__LINE__, H5CKPT_OK, call)
#define REFUSED(call) expect(__LINE__, H5CKPT_ERR_INVALID, call)

static void fixed_arrays(void)
{
    static float w[4][8], row[8], one[1];
    static uint16_t halves[6];
    struct {
        float before[3], after[3];
    } members = {{0}, {0}}, *pointer = &members;
    FITS(H5CKPT_BIND(root, "x", w, 4, 8));
    FITS(H5CKPT_BIND(root, "x", w, 3, 8));
    REFUSED(H5CKPT_BIND(root, "x", w, 33));
    REFUSED(H5CKPT_BIND(root, "x", w[1], 9));
    FITS(H5CKPT_BIND(root, "x", &row, 8));
    REFUSED(H5CKPT_BIND(root, "x", &row, 9));
    REFUSED(H5CKPT_BIND(root, "x", one, 2));
    FITS(H5CKPT_BIND(root, "x", members.before, 3));
    REFUSED(H5CKPT_BIND(root, "x", members.before, 4));
    REFUSED(H5CKPT_BIND(root, "x", pointer->after, 4));
    FITS(H5CKPT_BIND_AS(root, "x", H5CKPT_BF16, halves, 6));
    FITS(H5CKPT_BIND_AS(root, "x", H5CKPT_U8, halves, 12));
    REFUSED(H5CKPT_BIND_AS(root, "x", H5CKPT_F32, halves, 4));
    FITS(H5CKPT_BIND_SCALAR(root, "x", one));
    FITS(H5CKPT_BIND_SCALAR(root, "x", &one));
    FITS(H5CKPT_BIND_SCALAR(root, "x", &row[0]));
    REFUSED(H5CKPT_BIND_SCALAR(root, "x", row));
    REFUSED(H5CKPT_BIND_SCALAR(root, "x", &row));
    REFUSED(H5CKPT_BIND_SCALAR(root, "x", w));
    REFUSED(H5CKPT_BIND_SCALAR(root, "x", &pointer->before));
}

struct opaque;

static void pointers(void)
{
    static float w[4][8], cube[2][3][4];
    float *first = *w, (*rows)[8] = w;
    void *untyped = w;
    FITS(H5CKPT_BIND(root, "x", first, 32));
    FITS(H5CKPT_BIND(root, "x", rows, 4, 8));
    FITS(H5CKPT_BIND(root, "x", &w[0], 4, 8));
    FITS(H5CKPT_BIND(root, "x", &w[0][0], 32));
    FITS(H5CKPT_BIND(root, "x", &cube[0][0], 2, 3, 4));
    FITS(H5CKPT_BIND(root, "x", &cube[0][0][0], 2, 3, 4));
    FITS(H5CKPT_BIND_AS(root, "x", H5CKPT_F32, cube, 2, 3, 4));
    FITS(H5CKPT_BIND_AS(root, "x", H5CKPT_F32, untyped, 32));
    FITS(H5CKPT_BIND_AS(root, "x", H5CKPT_F32, NULL, 0));
    FITS(H5CKPT_BIND_AS(root, "x", H5CKPT_F32, (struct opaque *)untyped, 32));
    size_t i = 0, n = 7;
    FITS(H5CKPT_BIND(root, "x", w[i++], ++n));
    FITS(H5CKPT_BIND(root, "x", rows++, 8));
    FITS(H5CKPT_BIND_SCALAR(root, "x", first++));
    n_wrong += i != 1 || n != 8 || rows != w + 1 || first != *w + 1;
}

/* Only here does GCC need a variable length for an array that has none. */
#pragma GCC diagnostic ignored "-Wvla"
extern float declared[];

static void unknown_lengths(void)
{
    __extension__ struct zero {
        int count;
        float values[0];
    } *zero = (struct zero *)calloc(64, 1);
    __extension__ struct flexible {
        int count;
        float values[];
    } *flexible = (struct flexible *)calloc(64, 1);
    if (!zero || !flexible)
        abort();
    FITS(H5CKPT_BIND(root, "x", zero->values, 8));
    FITS(H5CKPT_BIND(root, "x", flexible->values, 8));
    FITS(H5CKPT_BIND_SCALAR(root, "x", flexible->values));
    FITS(H5CKPT_BIND(root, "x", declared, 8));
    free(zero);
    free(flexible);
}

float declared[8];

#ifndef __cplusplus
static void variable_lengths(size_t n)
{
    float row[n], w[n][n], one[n - 2], two[2][n], (*rows)[n] = w;
    FITS(H5CKPT_BIND(root, "x", row, 3));
    REFUSED(H5CKPT_BIND(root, "x", row, 4));
    FITS(H5CKPT_BIND(root, "x", w, 3, 3));
    REFUSED(H5CKPT_BIND(root, "x", w, 4, 3));
    FITS(H5CKPT_BIND(root, "x", two, 2, 3));
    REFUSED(H5CKPT_BIND(root, "x", two, 3, 3));
    FITS(H5CKPT_BIND(root, "x", rows, 3, 3));
    FITS(H5CKPT_BIND_SCALAR(root, "x", one));
    REFUSED(H5CKPT_BIND(root, "x", one, 2));
    REFUSED(H5CKPT_BIND_SCALAR(root, "x", row));
    REFUSED(H5CKPT_BIND_SCALAR(root, "x", &row));
    size_t i = 0;
    FITS(H5CKPT_BIND(root, "x", w[i++], 3));
    FITS(H5CKPT_BIND(root, "x", rows++, 3));
    n_wrong += i != 1 || rows != w + 1;
    FITS(H5CKPT_BIND(root, "x", ((float(*)[n])row)[0], 3));
    FITS(H5CKPT_BIND(root, "x", (float(*)[n])w, 3, 3));
    FITS(H5CKPT_BIND(root, "x", ((float[]){1, 2}), 2));
    FITS(H5CKPT_BIND_SCALAR(root, "x", &(int){1}));
}
#endif

int main(void)
{
    h5ckpt_graph *graph = h5ckpt_graph_new();
    root = h5ckpt_root(graph);
    fixed_arrays();
    pointers();
    unknown_lengths();
#ifndef __cplusplus
    variable_lengths(3);
#endif
    h5ckpt_graph_free(graph);
    return n_wrong != 0;
}
