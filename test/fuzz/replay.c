/* Stands in for libFuzzer: runs a target once on each file of a folder. */
#include "fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void replay(int folder, const char *name)
{
    struct stat about;
    int fd = openat(folder, name, O_RDONLY);
    EXPECT(fd >= 0 && fstat(fd, &about) == 0);
    uint8_t *data = malloc((size_t)about.st_size);
    EXPECT(data && read(fd, data, (size_t)about.st_size) == about.st_size);
    close(fd);
    fprintf(stderr, "%s\n", name);
    LLVMFuzzerTestOneInput(data, (size_t)about.st_size);
    free(data);
}

int main(int argc, char **argv)
{
    DIR *corpus = argc == 2 ? opendir(argv[1]) : NULL;
    EXPECT(corpus);
    size_t count = 0;
    for (struct dirent *item; (item = readdir(corpus));) {
        if (item->d_name[0] != '.') {
            replay(dirfd(corpus), item->d_name);
            count++;
        }
    }
    closedir(corpus);
    return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
