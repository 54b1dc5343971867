/* Reads an HDF5 file with one bit flipped, for each line "FILE OFFSET BIT" of stdin, and prints the flips
 * that crash, hang, take too much memory, print, or give results that depend on what the heap held. flips.py
 * makes the files and the lines. */
#include "base/hash.h"
#include "h5ckpt.h"

#include <execinfo.h>
#include <fcntl.h>
#include <hdf5.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* A file may declare 256 MiB and 1,024 times its size. */
enum { MOST_SECONDS = 10, MOST_MEBIBYTES = 400, MOST_ELEMENTS = 1 << 16 };

static _Noreturn void fail(const char *what)
{
    void *frames[16];
    dprintf(STDERR_FILENO, "%s\n", what);
    backtrace_symbols_fd(frames, backtrace(frames, 16), STDERR_FILENO);
    _exit(1);
}

static int heap_byte;

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define SANITIZED
#endif
#endif
#if defined(SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { ROUNDS = 1 };
#else
enum { ROUNDS = 2, SLACK = 64 };

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

/* New memory, and a little past its end, holds another byte in each round. */
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    if (size >> 20 > MOST_MEBIBYTES)
        fail("a huge allocation");
    void *memory = __libc_malloc(size + SLACK);
    return memory ? memset(memory, heap_byte, size + SLACK) : NULL;
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    if (size && count > ((size_t)MOST_MEBIBYTES << 20) / size)
        fail("a huge allocation");
    return __libc_calloc(count, size);
}
#endif

static void on_signal(int number)
{
    fail(number == SIGPROF ? "a hang" : "a crash");
}

static uint64_t add_text(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* Of a tensor that damage has made large, the start is enough. */
static uint64_t add_tensor(uint64_t hash, h5ckpt_file *file, const h5ckpt_entry *entry, bool *is_small)
{
    static h5ckpt_bytes values[MOST_ELEMENTS];
    static char key[H5CKPT_MAX_PATH_BYTES];
    h5ckpt_entry_key(entry, key, sizeof key);
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    uint64_t count = h5ckpt_entry_elements(entry);
    *is_small &= count <= MOST_ELEMENTS;
    count = count < MOST_ELEMENTS ? count : MOST_ELEMENTS;
    h5ckpt_status status = h5ckpt_read_range(file, key, dtype, values, 0, count, NULL, NULL);
    hash = add_text(add_text(hash, key), h5ckpt_status_name(status));
    if (!status && dtype != H5CKPT_STRING)
        return XXH3_64bits_withSeed(values, count * h5ckpt_dtype_size(dtype), hash);
    for (size_t i = 0; !status && i < count; i++)
        hash = XXH3_64bits_withSeed(values[i].data, values[i].size, hash);
    return hash;
}

/* A hash of all that can be read. Sets *verifies. */
static uint64_t read_all(const char *path, bool *verifies)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, NULL, &file, NULL);
    uint64_t hash = 0;
    bool is_small = true;
    for (size_t id = 0; !status && id < h5ckpt_file_node_count(file); id++) {
        const h5ckpt_node *node = h5ckpt_file_node(file, (h5ckpt_id)id);
        for (size_t i = 0; node && i < h5ckpt_metadata_count(node); i++) {
            const char *name = h5ckpt_metadata_name(node, i);
            hash = add_text(add_text(hash, name), h5ckpt_metadata(node, name));
        }
        for (size_t i = 0; node && i < h5ckpt_entry_count(node); i++)
            hash = add_tensor(hash, file, h5ckpt_entry_at(node, i), &is_small);
    }
    if (!status && is_small)
        status = h5ckpt_verify(file, NULL, NULL);
    h5ckpt_close(file);
    *verifies = !status && is_small;
    return add_text(hash, h5ckpt_status_name(status));
}

enum outcome { VERIFIES = 10, DOES_NOT_VERIFY };

static _Noreturn void try_file(const char *path)
{
    static char stack[1 << 16];
    static const int signals[] = {SIGPROF, SIGABRT, SIGSEGV, SIGBUS, SIGFPE};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < (ROUNDS == 1 ? 1 : sizeof signals / sizeof *signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS}, NULL);
    if (ROUNDS > 1)
        setrlimit(RLIMIT_AS, &(struct rlimit){2ULL << 30, 2ULL << 30});
    bool verifies;
    uint64_t hashes[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        heap_byte = round ? 0xa5 : 0x5a;
        hashes[round] = read_all(path, &verifies);
    }
    if (hashes[0] != hashes[ROUNDS - 1])
        fail("the result depends on what the heap held");
    struct rusage usage;
    if (ROUNDS > 1 && (getrusage(RUSAGE_SELF, &usage) != 0 || usage.ru_maxrss >> 10 > MOST_MEBIBYTES))
        fail("too much memory");
    /* As at exit, where libhdf5 trips over what it has leaked, and says so if it prints errors. */
    H5close();
    _exit(verifies ? VERIFIES : DOES_NOT_VERIFY);
}

static void flip(const char *path, off_t offset, unsigned bit)
{
    unsigned char byte;
    int fd = open(path, O_RDWR);
    if (fd < 0 || pread(fd, &byte, 1, offset) != 1 ||
        pwrite(fd, &(unsigned char){(unsigned char)(byte ^ 1U << bit)}, 1, offset) != 1 || close(fd) != 0)
        fail("cannot flip the bit");
}

/* Returns the child's exit status, or -1 if it printed or was killed. */
static int run_child(const char *path, char *said, size_t capacity)
{
    int ends[2], status;
    pid_t child = fflush(stdout) == 0 && pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        fail("cannot fork");
    if (!child) {
        dup2(ends[1], STDERR_FILENO);
        try_file(path);
    }
    close(ends[1]);
    size_t size = 0;
    for (ssize_t count; (count = read(ends[0], said + size, capacity - 1 - size)) > 0;)
        size += (size_t)count;
    said[size] = '\0';
    close(ends[0]);
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && !size ? WEXITSTATUS(status) : -1;
}

int main(void)
{
    static char line[512], said[1 << 16];
    /* Loads what it needs now, not in a signal handler. */
    backtrace((void *[1]){NULL}, 1);
    /* libhdf5's own lists of free memory would hide its use from malloc. */
    if (H5set_free_list_limits(0, 0, 0, 0, 0, 0) < 0)
        fail("cannot start libhdf5");
    size_t n_flips = 0, n_refused = 0, n_faults = 0;
    for (; fgets(line, sizeof line, stdin); n_flips++) {
        char *rest = line + strcspn(line, " ");
        *rest++ = '\0';
        off_t offset = (off_t)strtoull(rest, &rest, 10);
        unsigned bit = (unsigned)strtoul(rest, NULL, 10);
        flip(line, offset, bit);
        int outcome = run_child(line, said, sizeof said);
        flip(line, offset, bit);
        n_refused += outcome == DOES_NOT_VERIFY;
        if (outcome == VERIFIES || outcome == DOES_NOT_VERIFY)
            continue;
        n_faults++;
        printf("FAULT %s %jd %u: %s\n", line, (intmax_t)offset, bit, said);
    }
    printf("%zu flips: %zu verify, %zu do not, %zu faults\n", n_flips, n_flips - n_refused - n_faults,
           n_refused, n_faults);
    return n_faults || !n_flips;
}
