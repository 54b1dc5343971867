/* Binding by the pointer's type. h5ckpt.h includes this file.
 *
 *     H5CKPT_BIND(fc1, "weight", w, 128, 784);       w points at floats, or is a float[128][784]
 *     H5CKPT_BIND_SCALAR(root, "step", &step);
 *     H5CKPT_BIND_AS(fc1, "weight", H5CKPT_BF16, w, 128, 784);
 *
 * For an array of more axes pass its first element, &w[0][0][0]. A pointer to any other type, or to const,
 * does not compile. Plain char is i8. Each argument is evaluated once.
 *
 * Given an array, or the address of one, the macros pass its size to h5ckpt_bind_sized(). So a shape that is
 * larger than the array is H5CKPT_ERR_INVALID, and so is a scalar in an array of several elements. A pointer
 * to an element, and a flexible or zero-length member, have no known size. The check needs GCC or Clang. */
#ifndef H5CKPT_BIND_H
#define H5CKPT_BIND_H

#ifndef H5CKPT_H
#include "h5ckpt.h"
#endif

#define H5CKPT_BIND(node, name, data, ...)                                                                   \
    H5CKPT_BIND_AS(node, name, H5CKPT_DTYPE_OF(data), data, __VA_ARGS__)

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define H5CKPT_EACH_TYPE_(X)                                                                \
    X(bool, H5CKPT_BOOL) X(char, H5CKPT_I8) X(signed char, H5CKPT_I8)                       \
    X(unsigned char, H5CKPT_U8) X(short, H5CKPT_I16) X(unsigned short, H5CKPT_U16)          \
    X(int, H5CKPT_I32) X(unsigned, H5CKPT_U32)                                              \
    X(long, LONG_MAX > INT_MAX ? H5CKPT_I64 : H5CKPT_I32)                                   \
    X(unsigned long, LONG_MAX > INT_MAX ? H5CKPT_U64 : H5CKPT_U32)                          \
    X(long long, H5CKPT_I64) X(unsigned long long, H5CKPT_U64)                              \
    X(float, H5CKPT_F32) X(double, H5CKPT_F64) X(h5ckpt_bytes, H5CKPT_STRING)

/* The address of an array has the type of a pointer to the first of several rows, so its type does not bound
 * a shape. The object that it points into does, where the compiler sees that. */
#ifdef __GNUC__
#define H5CKPT_OBJECT_SIZE_(pointer) __builtin_object_size(pointer, 0)
#else
#define H5CKPT_OBJECT_SIZE_(pointer) SIZE_MAX
#endif

struct h5ckpt_span_ {
    void *start;
    size_t size; /* 0 or SIZE_MAX if it is not known */
};

static inline h5ckpt_status h5ckpt_bind_span_(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype,
                                              struct h5ckpt_span_ span, size_t rank, const uint64_t *shape)
{
    return h5ckpt_bind_sized(node, name, dtype, span.start, span.size ? span.size : SIZE_MAX, rank, shape);
}

#ifdef __cplusplus

#define H5CKPT_OVERLOAD_(type, dtype) constexpr h5ckpt_dtype h5ckpt_dtype_of_(type *) { return dtype; }
H5CKPT_EACH_TYPE_(H5CKPT_OVERLOAD_)
template <class T, size_t N> constexpr h5ckpt_dtype h5ckpt_dtype_of_(T (*)[N])
{
    return h5ckpt_dtype_of_(static_cast<T *>(nullptr));
}
#define H5CKPT_DTYPE_OF(data) h5ckpt_dtype_of_(static_cast<decltype(+(data))>(nullptr))

/* The size of an argument that is an array, and of the array that it points to; 0 for none. */
template <size_t Array, size_t Pointee> struct h5ckpt_arrays_ {
    static constexpr size_t of_tensor(size_t object) { return Array ? Array : Pointee ? object : 0; }
    static constexpr size_t of_scalar() { return Array ? Array : Pointee; }
};
template <class T, size_t N> h5ckpt_arrays_<sizeof(T[N]), 0> h5ckpt_arrays_of_(const T (&)[N]);
template <class T, size_t N> h5ckpt_arrays_<0, sizeof(T[N])> h5ckpt_arrays_of_(T (*const &)[N]);
h5ckpt_arrays_<0, 0> h5ckpt_arrays_of_(const volatile void *);

template <class... Sizes>
h5ckpt_status h5ckpt_bind_sizes_(h5ckpt_node *node, const char *name, h5ckpt_dtype dtype,
                                 h5ckpt_span_ span, Sizes... sizes)
{
    const uint64_t shape[] = {static_cast<uint64_t>(sizes)...};
    return h5ckpt_bind_span_(node, name, dtype, span, sizeof...(sizes), shape);
}
#define H5CKPT_BIND_AS(node, name, dtype, data, ...)                                        \
    h5ckpt_bind_sizes_(node, name, dtype,                                                   \
        (h5ckpt_span_{(data), decltype(h5ckpt_arrays_of_(data))::of_tensor(H5CKPT_OBJECT_SIZE_(data))}), __VA_ARGS__)
#define H5CKPT_BIND_SCALAR(node, name, data)                                                \
    h5ckpt_bind_span_(node, name, H5CKPT_DTYPE_OF(data),                                    \
                      (h5ckpt_span_{(data), decltype(h5ckpt_arrays_of_(data))::of_scalar()}), 0, nullptr)

#else

#define H5CKPT_CASES_(X) H5CKPT_EACH_TYPE_(X) X(float _Complex, H5CKPT_C64) X(double _Complex, H5CKPT_C128)
#define H5CKPT_CASE_(type, dtype) , type *: (dtype), type (*)[]: (dtype)
#define H5CKPT_DTYPE_OF(data) _Generic((data) H5CKPT_CASES_(H5CKPT_CASE_))

#ifdef __GNUC__

/* The expansion is kept short, since a program's assertion may turn it into a string. Both arms of
 * __builtin_choose_expr must compile, so an arm that needs an array gets a dummy for a pointer. */
#define H5CKPT_SAME_(a, b) __builtin_types_compatible_p(__typeof(a), b)
#define H5CKPT_IS_ARRAY_(data) !H5CKPT_SAME_(data, __typeof((void)0, data))
#define H5CKPT_ARRAY_(data) __builtin_choose_expr(H5CKPT_IS_ARRAY_(data), data, (char[1]){0})
#define H5CKPT_MAY_HAVE_(data, length) H5CKPT_SAME_(data, __typeof(*H5CKPT_ARRAY_(data))[length])

/* An open array, whose length is variable or not given, is compatible with arrays of every length. GCC takes
 * a flexible member for an array of length 0, and 0 rows of variable length for an open array. */
#ifdef __clang__
#define H5CKPT_IS_OPEN_(data) H5CKPT_MAY_HAVE_(data, 1) && H5CKPT_MAY_HAVE_(data, 2)
#define H5CKPT_ALLOW_VLA_(declaration)                                                      \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wvla\"") declaration; \
    _Pragma("clang diagnostic pop")
#else
#define H5CKPT_IS_OPEN_(data) __extension__ H5CKPT_MAY_HAVE_(data, 0)
#define H5CKPT_ALLOW_VLA_(declaration) declaration;
#endif

/* sizeof does not compile for an array whose length is not given. A conditional gives such an array the length
 * of its other arm, here more than any array has, whereas a variable length stays as it is. */
#define H5CKPT_OPEN_SPAN_(data)                                                             \
    __extension__({                                                                         \
        __auto_type h5_a = &H5CKPT_ARRAY_(data);                                            \
        enum { h5_any = (H5CKPT_SAME_(*h5_a, __typeof(**h5_a)[1]) && H5CKPT_SAME_(*h5_a, __typeof(**h5_a)[2])) || \
                        H5CKPT_SAME_(__typeof(**h5_a)[0], __typeof(**h5_a)[1]) };           \
        __auto_type h5_b = __builtin_choose_expr(h5_any, h5_a, (char (*)[1])0);             \
        size_t h5_n = SIZE_MAX / 2 / (sizeof **h5_b | !sizeof **h5_b);                      \
        H5CKPT_ALLOW_VLA_(__typeof(**h5_b) (*h5_c)[__builtin_choose_expr(h5_any, h5_n, 1)] = h5_b) \
        h5_n = sizeof *(1 ? h5_b : h5_c);                                                   \
        (struct h5ckpt_span_){h5_a, h5_any && h5_n < SIZE_MAX / 4 ? h5_n : 0}; \
    })
/* A compound literal would not outlive a statement expression, and is never open. */
#define H5CKPT_SPAN_(data, size_if_pointer)                                                 \
    __builtin_choose_expr(H5CKPT_IS_OPEN_(data), H5CKPT_OPEN_SPAN_(data),                   \
        (struct h5ckpt_span_){data, H5CKPT_IS_ARRAY_(data)                                  \
            ? sizeof(__typeof(__builtin_choose_expr(H5CKPT_IS_OPEN_(data), 0, data))) : size_if_pointer})

#else

#define H5CKPT_SPAN_(data, size_if_pointer) (struct h5ckpt_span_){data, 0}

#endif

#define H5CKPT_ROW_CASE_(type, dtype) , type (*)[]: 1
#define H5CKPT_ROWS_SIZE_(data)                                                             \
    _Generic(data H5CKPT_CASES_(H5CKPT_ROW_CASE_), default: 0) ? H5CKPT_OBJECT_SIZE_(data) : 0
#define H5CKPT_BIND_AS(node, name, dtype, data, ...)                                        \
    h5ckpt_bind_span_(node, name, dtype, H5CKPT_SPAN_((data), H5CKPT_ROWS_SIZE_((data))),    \
                      sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), (const uint64_t[]){__VA_ARGS__})
#define H5CKPT_BIND_SCALAR(node, name, data)                                                \
    h5ckpt_bind_span_(node, name, H5CKPT_DTYPE_OF(data), H5CKPT_SPAN_((data), sizeof *(data)), 0, NULL)

#endif
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
