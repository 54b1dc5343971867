/* The machine's limits, for Python to call: a copy of each tensor, and direct I/O with no format. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the feature test macro */

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

void copy_all(void *const *to, const void *const *from, const size_t *sizes, size_t count);
bool move_directly(const char *path, bool writes, char **tensors, const size_t *sizes, size_t count);
size_t cached_bytes(const char *path, size_t size);

void copy_all(void *const *to, const void *const *from, const size_t *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to[i], from[i], sizes[i]);
}

enum { THREADS = 4, REQUEST_BYTES = 2 << 20 };

/* The tensors end to end, and a file of as many whole requests. */
struct direct_job {
    char **tensors;
    const size_t *sizes;
    size_t count, total;
    int fd;
    bool writes;
    atomic_size_t next;
    atomic_bool has_failed;
};

static void *move_requests(void *argument)
{
    struct direct_job *job = argument;
    char *mapped =
        mmap(NULL, 2 * (size_t)REQUEST_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        abort();
    char *buffer = mapped + -(uintptr_t)mapped % REQUEST_BYTES;
    madvise(buffer, REQUEST_BYTES, MADV_HUGEPAGE);
    size_t first = 0, first_start = 0;
    for (size_t at; (at = atomic_fetch_add(&job->next, REQUEST_BYTES)) < job->total;) {
        if (!job->writes && pread(job->fd, buffer, REQUEST_BYTES, (off_t)at) != REQUEST_BYTES)
            job->has_failed = true;
        while (first_start + job->sizes[first] <= at)
            first_start += job->sizes[first++];
        for (size_t i = first, skipped = at - first_start, done = 0; i < job->count && done < REQUEST_BYTES;
             i++, skipped = 0) {
            size_t size = MIN(job->sizes[i] - skipped, REQUEST_BYTES - done);
            char *tensor = job->tensors[i] + skipped;
            memcpy(job->writes ? buffer + done : tensor, job->writes ? tensor : buffer + done, size);
            done += size;
        }
        if (job->writes && pwrite(job->fd, buffer, REQUEST_BYTES, (off_t)at) != REQUEST_BYTES)
            job->has_failed = true;
    }
    munmap(mapped, 2 * (size_t)REQUEST_BYTES);
    return NULL;
}

bool move_directly(const char *path, bool writes, char **tensors, const size_t *sizes, size_t count)
{
    struct direct_job job = {tensors, sizes, count, .writes = writes};
    for (size_t i = 0; i < count; i++)
        job.total += sizes[i];
    job.fd = open(path, O_DIRECT | (writes ? O_WRONLY | O_CREAT : O_RDONLY), 0666);
    if (job.fd < 0)
        return false;
    job.has_failed = writes && fallocate(job.fd, 0, 0, (off_t)roundup(job.total, REQUEST_BYTES)) != 0;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, move_requests, &job) != 0)
            abort();
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return close(job.fd) == 0 && !job.has_failed;
}

size_t cached_bytes(const char *path, size_t size)
{
    size_t page = (size_t)getpagesize(), count = howmany(size, page), cached = 0;
    int fd = open(path, O_RDONLY);
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    unsigned char *states = malloc(count);
    if (mapping == MAP_FAILED || !states || mincore(mapping, size, states) != 0)
        abort();
    for (size_t i = 0; i < count; i++)
        cached += states[i] & 1;
    free(states);
    munmap(mapping, size);
    close(fd);
    return cached * page;
}
