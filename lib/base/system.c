#if defined(__linux__) && !defined(HC_POSIX_ONLY)
#define HC_LINUX 1
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the feature test macro */
#endif

#include "base/system.h"

#include "base/hash.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#ifdef HC_LINUX
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#endif

struct hc_label hc_errno_label(int errno_value)
{
    /* strerror_r has two signatures, and strerror need not be thread-safe. */
    struct hc_label label;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    snprintf(label.text, sizeof label.text, "%s (errno %d)",
             plain ? strerror_l(errno_value, plain) : "failed", errno_value);
    if (plain)
        freelocale(plain);
    return label;
}

unsigned hc_processor_count(void)
{
#ifdef HC_LINUX
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (unsigned)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (unsigned)online : 1;
}

uint64_t hc_unique_number(void)
{
    static atomic_uint calls;
    struct timespec now = {0};
    /* Should it fail, the other ingredients remain, and files are created exclusively anyway. */
    (void)clock_gettime(CLOCK_REALTIME, &now);
    uint64_t parts[] = {(uint64_t)now.tv_sec, (uint64_t)now.tv_nsec, (uint64_t)getpid(),
                        atomic_fetch_add(&calls, 1), (uintptr_t)&now};
    return XXH3_64bits_withSeed(parts, sizeof parts, hc_host_number());
}

uint64_t hc_host_number(void)
{
    struct utsname host = {0};
    /* It fails only for a bad pointer. */
    (void)uname(&host);
    return XXH3_64bits(host.nodename, strlen(host.nodename));
}

uint64_t hc_modified_at(const struct stat *about)
{
    return (uint64_t)about->st_mtim.tv_sec * 1000000000 + (uint64_t)about->st_mtim.tv_nsec;
}

int hc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* A fault in bound memory must still reach the host's crash handler. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    int failure = pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (failure)
        return failure;
    failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

int hc_open_to_read(int folder, const char *path, int *fd)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY;
    *fd = openat(folder, path, flags | O_NONBLOCK);
    /* A FIFO opens at once for a reader that does not wait, so this answer means a lease. */
    while (*fd < 0 && (errno == EWOULDBLOCK || errno == EINTR))
        *fd = openat(folder, path, flags);
    return *fd < 0 ? errno : 0;
}

int hc_read_at(int fd, uint64_t offset, void *buffer, size_t size, size_t *got)
{
    for (*got = 0; *got < size;) {
        ssize_t count = pread(fd, (char *)buffer + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int hc_write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return EIO;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int hc_sync(int fd)
{
    while (fsync(fd) != 0) {
        if (errno != EINTR)
            return errno;
    }
    return 0;
}

int hc_sync_folder(int fd)
{
    int failure = hc_sync(fd);
    static const int unsupported[] = {EINVAL, ENOTSUP, EOPNOTSUPP, ENOSYS};
    for (size_t i = 0; i < HC_COUNT(unsupported); i++) {
        if (failure == unsupported[i])
            return 0;
    }
    return failure;
}

static int link_and_unlink(int folder, const char *from, const char *to)
{
    if (linkat(folder, from, folder, to, 0) != 0)
        return errno;
    /* The new name stands, so the old one is at worst a leftover. */
    (void)unlinkat(folder, from, 0);
    return 0;
}

#ifdef HC_LINUX

int hc_reserve_space(int fd, uint64_t size)
{
    if (fallocate(fd, 0, 0, (off_t)size) == 0)
        return 0;
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? errno : 0;
}

void hc_start_writeback(int fd, uint64_t offset, uint64_t size)
{
    /* A failure is reported by the fsync that follows. */
    (void)sync_file_range(fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

int hc_rename_no_replace(int folder, const char *from, const char *to)
{
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL || errno == ENOSYS ? link_and_unlink(folder, from, to) : errno;
}

int hc_try_lock(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
}

void hc_prefer_huge_pages(void *buffer, size_t size)
{
    const size_t huge_page = 2 << 20;
    size_t skipped = hc_round_up((uintptr_t)buffer, huge_page) - (uintptr_t)buffer;
    if (size >= skipped + huge_page)
        (void)madvise((char *)buffer + skipped, (size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
}

#else

/* posix_fallocate may write every block, which costs more than it saves. */
int hc_reserve_space(int fd, uint64_t size)
{
    (void)fd, (void)size;
    return 0;
}

void hc_start_writeback(int fd, uint64_t offset, uint64_t size)
{
    (void)fd, (void)offset, (void)size;
}

int hc_rename_no_replace(int folder, const char *from, const char *to)
{
    return link_and_unlink(folder, from, to);
}

/* POSIX record locks belong to the process, so they cannot tell two writers in one process apart. */
int hc_try_lock(int fd)
{
    (void)fd;
    return ENOLCK;
}

void hc_prefer_huge_pages(void *buffer, size_t size)
{
    (void)buffer, (void)size;
}

#endif
