#include "faults.h"

#include "hdf5/build/image_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

enum { MAX_LIVE = 4096, MAX_FDS = 256, TOKEN_DIGITS = 16, PAUSE_NANOSECONDS = 3000000 };

struct name {
    char text[256];
};

static atomic_bool is_armed, has_fired, has_renamed_an_open_file;
static atomic_uint calls;
static struct fault armed;
static _Thread_local bool is_thread_spared;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards what follows */
static void *live[MAX_LIVE];
static size_t n_live;
static char journal[1 << 14];
static struct {
    ino_t inode;
    struct name name;
} opened[MAX_FDS];
static size_t n_opened;

void fault_arm(struct fault fault)
{
    /* Each trial of a sweep must make the same calls. */
    hc_image_cache_clear();
    has_renamed_an_open_file = false;
    armed = fault;
    calls = 0;
    n_live = n_opened = 0;
    journal[0] = '\0';
    has_fired = false;
    is_armed = true;
}

bool fault_disarm(void)
{
    is_armed = false;
    return has_fired;
}

bool fault_has_fired(void)
{
    return has_fired;
}

unsigned fault_calls(void)
{
    return calls;
}

void fault_spare_this_thread(bool is_spared)
{
    is_thread_spared = is_spared;
}

size_t fault_live_allocations(void)
{
    hc_image_cache_clear();
    return n_live;
}

const char *fault_journal(void)
{
    return journal;
}

bool fault_renamed_an_open_file(void)
{
    return has_renamed_an_open_file;
}

bool fault_hits(enum fault_kind kind)
{
    if (!is_armed || is_thread_spared || !(armed.kinds & 1U << kind))
        return false;
    unsigned call = calls++;
    if (call < armed.call || (call > armed.call && (armed.mode == FAULT_ONCE || armed.mode == FAULT_PAUSE)))
        return false;
    if (armed.mode == FAULT_KILL)
        raise(SIGKILL);
    has_fired = true;
    if (armed.mode == FAULT_PAUSE) {
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
        return false;
    }
    errno = armed.errno_value;
    return true;
}

bool fault_hits_request(void)
{
    return fault_hits(FAULT_REQUEST);
}

static void *track(void *memory)
{
    pthread_mutex_lock(&lock);
    if (is_armed && n_live == MAX_LIVE)
        abort();
    if (is_armed && memory)
        live[n_live++] = memory;
    pthread_mutex_unlock(&lock);
    return memory;
}

static void untrack(const void *memory)
{
    pthread_mutex_lock(&lock);
    for (size_t i = n_live; i-- > 0;) {
        if (live[i] == memory) {
            live[i] = live[--n_live];
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

static struct name short_name(const char *path)
{
    struct name name = {""};
    const char *rest = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (size_t length = 0; *rest && length + 1 < sizeof name.text; length++) {
        bool is_token = strspn(rest, "0123456789abcdef") == TOKEN_DIGITS;
        name.text[length] = (char)(is_token ? 'T' : *rest);
        rest += is_token ? TOKEN_DIGITS : 1;
    }
    return name;
}

static void note(const char *action, const char *path)
{
    if (!is_armed)
        return;
    char line[300];
    size_t size = (size_t)snprintf(line, sizeof line, "%s %s\n", action, short_name(path).text);
    pthread_mutex_lock(&lock);
    size_t length = strlen(journal);
    bool is_more_writing =
        !strcmp(action, "write") && length >= size && !strcmp(journal + length - size, line);
    if (!is_more_writing)
        snprintf(journal + length, sizeof journal - length, "%s", line);
    pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names */
#define WRAP(type, name, ...)                                                                                \
    type __real_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__);                                                                         \
    type __wrap_##name(__VA_ARGS__)

WRAP(int, fstat64, int fd, struct stat *about)
{
    int result = fault_hits(FAULT_STAT) ? -1 : __real_fstat64(fd, about);
    if (!result && is_armed && armed.mode == FAULT_NEW_INODES)
        about->st_ino += ++calls;
    return result;
}

static bool hits_on(enum fault_kind kind, int fd)
{
    struct stat about;
    if (is_armed && armed.mode == FAULT_ON_FOLDERS)
        return __real_fstat64(fd, &about) == 0 && S_ISDIR(about.st_mode) && fault_hits(kind);
    if (is_armed && armed.mode == FAULT_ON_DELETED_FILES)
        return __real_fstat64(fd, &about) == 0 && !about.st_nlink && fault_hits(kind);
    return fault_hits(kind);
}

/* Files go by inode, since a descriptor may be duplicated. */
static int note_open(int fd, const char *path)
{
    struct stat about;
    if (!is_armed || fd < 0 || __real_fstat64(fd, &about) != 0)
        return fd;
    pthread_mutex_lock(&lock);
    opened[n_opened % MAX_FDS].inode = about.st_ino;
    opened[n_opened++ % MAX_FDS].name = short_name(path);
    pthread_mutex_unlock(&lock);
    return fd;
}

static void note_use(const char *action, int fd)
{
    struct stat about;
    if (!is_armed || __real_fstat64(fd, &about) != 0)
        return;
    struct name name = {"folder"};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; !S_ISDIR(about.st_mode) && i < n_opened && i < MAX_FDS; i++) {
        if (opened[i].inode == about.st_ino)
            name = opened[i].name;
    }
    pthread_mutex_unlock(&lock);
    note(action, name.text);
}

WRAP(void *, malloc, size_t size)
{
    return fault_hits(FAULT_ALLOC) ? NULL : track(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fault_hits(FAULT_ALLOC) ? NULL : track(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return fault_hits(FAULT_ALLOC) ? NULL : track(__real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, void *memory, size_t size)
{
    if (fault_hits(FAULT_ALLOC))
        return NULL;
    untrack(memory);
    return track(__real_realloc(memory, size));
}

WRAP(void, free, void *memory)
{
    untrack(memory);
    __real_free(memory);
}

WRAP(int, openat64, int folder, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    unsigned mode = flags & O_CREAT ? va_arg(arguments, unsigned) : 0;
    va_end(arguments);
    return fault_hits(FAULT_OPEN) ? -1 : note_open(__real_openat64(folder, path, flags, mode), path);
}

WRAP(int, open64, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    unsigned mode = flags & O_CREAT ? va_arg(arguments, unsigned) : 0;
    va_end(arguments);
    return __wrap_openat64(AT_FDCWD, path, flags, mode);
}

WRAP(DIR *, opendir, const char *path)
{
    return fault_hits(FAULT_OPEN) ? NULL : __real_opendir(path);
}

/* One call counts in each listing, since the others are alike. */
WRAP(struct dirent *, readdir64, DIR *stream)
{
    struct dirent *entry = __real_readdir64(stream);
    if (is_armed && armed.mode == FAULT_TORN_LISTING) {
        for (; entry && calls == armed.call && !strncmp(entry->d_name, "ckpt-", 5); has_fired = true)
            entry = __real_readdir64(stream);
        calls += !entry;
    }
    return entry && !strcmp(entry->d_name, ".") && fault_hits(FAULT_LIST) ? NULL : entry;
}

/* A close that fails still releases the descriptor. */
WRAP(int, close, int fd)
{
    int result = __real_close(fd);
    return fault_hits(FAULT_CLOSE) ? -1 : result;
}

WRAP(int, stat64, const char *path, struct stat *about)
{
    return fault_hits(FAULT_STAT) ? -1 : __real_stat64(path, about);
}

WRAP(int, fstatat64, int folder, const char *path, struct stat *about, int flags)
{
    return fault_hits(FAULT_STAT) ? -1 : __real_fstatat64(folder, path, about, flags);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    note("mkdir", path);
    return fault_hits(FAULT_MKDIR) ? -1 : __real_mkdir(path, mode);
}

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fault_hits(FAULT_MAP) ? MAP_FAILED : __real_mmap64(address, size, protection, flags, fd, offset);
}

WRAP(ssize_t, pread64, int fd, void *buffer, size_t size, off_t offset)
{
    return hits_on(FAULT_READ, fd) ? -1 : __real_pread64(fd, buffer, size, offset);
}

/* A large write is cut short, as the system may do, so that faults also strike in the middle of one. */
WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t size, off_t offset)
{
    note_use("write", fd);
    return fault_hits(FAULT_WRITE)
               ? -1
               : __real_pwrite64(fd, bytes, is_armed && size > 50000 ? size / 2 + 1 : size, offset);
}

WRAP(int, fallocate64, int fd, int mode, off_t offset, off_t size)
{
    return fault_hits(FAULT_RESERVE) ? -1 : __real_fallocate64(fd, mode, offset, size);
}

WRAP(int, fsync, int fd)
{
    note_use("sync", fd);
    return hits_on(FAULT_SYNC, fd) ? -1 : is_armed ? 0 : __real_fsync(fd);
}

static bool is_open(int folder, const char *name)
{
    struct stat named, held;
    bool exists = __real_fstatat64(folder, name, &named, 0) == 0;
    for (int fd = 0; exists && fd < 32; fd++) {
        if (__real_fstat64(fd, &held) == 0 && held.st_dev == named.st_dev && held.st_ino == named.st_ino)
            return true;
    }
    return false;
}

WRAP(int, renameat, int from_folder, const char *from, int to_folder, const char *to)
{
    if (is_armed && !armed.kinds && is_open(from_folder, from))
        has_renamed_an_open_file = true;
    note("rename to", to);
    return fault_hits(FAULT_RENAME) ? -1 : __real_renameat(from_folder, from, to_folder, to);
}

WRAP(int, rename, const char *from, const char *to)
{
    return __wrap_renameat(AT_FDCWD, from, AT_FDCWD, to);
}

WRAP(int, renameat2, int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    note("rename to", to);
    return fault_hits(FAULT_RENAME) ? -1 : __real_renameat2(from_folder, from, to_folder, to, flags);
}

WRAP(int, linkat, int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    note("link to", to);
    return fault_hits(FAULT_LINK) ? -1 : __real_linkat(from_folder, from, to_folder, to, flags);
}

WRAP(int, unlinkat, int folder, const char *path, int flags)
{
    note("unlink", path);
    return fault_hits(FAULT_UNLINK) ? -1 : __real_unlinkat(folder, path, flags);
}

WRAP(int, unlink, const char *path)
{
    return __wrap_unlinkat(AT_FDCWD, path, 0);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
    return fault_hits(FAULT_THREAD) ? errno : __real_pthread_create(thread, attributes, run, argument);
}

WRAP(int, fcntl64, int fd, int command, ...)
{
    va_list more;
    va_start(more, command);
    void *argument = va_arg(more, void *);
    va_end(more);
#ifdef F_OFD_SETLK
    if ((command == F_OFD_SETLK || command == F_OFD_GETLK) && fault_hits(FAULT_LOCK))
        return -1;
#endif
    return __real_fcntl64(fd, command, argument);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
