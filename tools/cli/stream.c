#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_url(const char *operand)
{
    return !strncasecmp(operand, "s3://", 5) || !strncasecmp(operand, "http://", 7) ||
           !strncasecmp(operand, "https://", 8);
}

bool is_stream(const char *operand)
{
    return !strcmp(operand, "-");
}

/* tmpfile() would not heed TMPDIR, and /tmp is often too small for a model. */
static FILE *new_spool(void)
{
    /* It would get the number of the stream that it is to be copied from or to. */
    if (fcntl(STDIN_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0) {
        complain("'-' cannot be used while stdin or stdout is closed");
        return NULL;
    }
    const char *folder = getenv("TMPDIR");
    char *name = text_format("%s/h5ckpt-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkstemp(name);
    FILE *spool = fd >= 0 && unlink(name) == 0 ? fdopen(fd, "w+b") : NULL;
    if (!spool)
        complain("cannot make a temporary file, %s: %s", name, strerror(errno));
    free(name);
    return spool;
}

static bool copy_stream(FILE *from, FILE *to)
{
    static char buffer[1 << 18];
    size_t size;
    do
        size = fread(buffer, 1, sizeof buffer, from);
    while (size && fwrite(buffer, 1, size, to) == size);
    return !ferror(from) && !ferror(to) && fflush(to) == 0;
}

/* stdin can be read only once, so there is one of these. */
static struct {
    bool is_taken, needs_sibling;
    size_t n_handles; /* a salvage opens it twice */
    FILE *spool;      /* NULL if stdin is a file itself */
    int fd;
    off_t start, size;
} input;

static h5ckpt_status open_input(void *user, const char *name, void **handle, uint64_t *size)
{
    (void)user, (void)handle;
    input.is_taken = true;
    input.needs_sibling |= !is_stream(name);
    input.n_handles += is_stream(name);
    *size = (uint64_t)input.size;
    return is_stream(name) ? H5CKPT_OK : H5CKPT_ERR_UNSUPPORTED;
}

static h5ckpt_status read_input(void *user, void *handle, uint64_t offset, void *buffer, size_t size)
{
    (void)user, (void)handle;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(input.fd, (char *)buffer + done, size - done, input.start + (off_t)(offset + done));
        if (count == 0 || (count < 0 && errno != EINTR))
            return H5CKPT_ERR_IO;
        done += count > 0 ? (size_t)count : 0;
    }
    return H5CKPT_OK;
}

static void close_input(void *user, void *handle)
{
    (void)user, (void)handle;
    if (!--input.n_handles && input.spool)
        fclose(input.spool);
}

static bool take_stdin(void)
{
    struct stat about;
    if (fstat(STDIN_FILENO, &about) == 0 && S_ISREG(about.st_mode) &&
        (input.start = lseek(STDIN_FILENO, 0, SEEK_CUR)) >= 0) {
        input.size = about.st_size > input.start ? about.st_size - input.start : 0;
        return true;
    }
    input.start = 0;
    input.spool = new_spool();
    if (!input.spool)
        return false;
    input.fd = fileno(input.spool);
    if (copy_stream(stdin, input.spool) && (input.size = ftello(input.spool)) >= 0)
        return true;
    complain("cannot copy stdin to a temporary file: %s", strerror(errno));
    return false;
}

enum outcome stream_open_input(const h5ckpt_open_options *options, h5ckpt_file **file)
{
    if (input.is_taken || isatty(STDIN_FILENO)) {
        complain(input.is_taken ? "only one operand can be '-'"
                                : "'-' stands for stdin, which is a terminal");
        return TROUBLE;
    }
    if (!take_stdin())
        return TROUBLE;
    h5ckpt_storage storage = {sizeof storage, H5CKPT_STORAGE_CONCURRENT, open_input, read_input, close_input};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = h5ckpt_open_storage(&storage, "-", options, file, &error);
    if (!input.needs_sibling)
        return outcome_of(status, &error);
    h5ckpt_error_free(error);
    complain("-: this checkpoint has several files, and stdin holds only one");
    return TROUBLE;
}

enum outcome stream_begin_output(struct stream_output *output)
{
    if (isatty(STDOUT_FILENO)) {
        complain("'-' stands for stdout, which is a terminal");
        return TROUBLE;
    }
    output->spool = new_spool();
    if (output->spool)
        snprintf(output->path, sizeof output->path, "/dev/fd/%d", fileno(output->spool));
    return output->spool ? FINE : TROUBLE;
}

enum outcome stream_end_output(struct stream_output *output, enum outcome outcome)
{
    if (!outcome && !copy_stream(output->spool, stdout)) {
        complain("cannot %s: %s", ferror(stdout) ? "write to standard output" : "read the temporary file",
                 strerror(errno));
        clearerr(stdout);
        outcome = TROUBLE;
    }
    fclose(output->spool);
    return outcome;
}
