/* `test_unload LIBRARY PATH` unloads the shared library while it saves PATH in the background. The save must
 * be finished by then, and the library must leave no handler for a later fork or exit to call. */
#include <h5ckpt.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name, ...) (__extension__(__typeof(name) *) dlsym(library, #name))(__VA_ARGS__)

/* Volatile, so that the store stays and a leak check finds the saver still held at the exit. */
static h5ckpt_saver *volatile saver;

static void require(bool condition, const char *what)
{
    if (!condition) {
        (void)fprintf(stderr, "failed: %s\n", what);
        _exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    static int values[1 << 22];
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    require(library != NULL, "loading the library");
    (void)unlink(argv[2]);
    h5ckpt_graph *graph = CALL(h5ckpt_graph_new, );
    h5ckpt_save_options options = {sizeof options, H5CKPT_SAVE_COMPRESS};
    CALL(h5ckpt_bind, CALL(h5ckpt_root, graph), "w", H5CKPT_I32, values, 1, &(uint64_t){1 << 22});
    saver = CALL(h5ckpt_saver_new, );
    require(!CALL(h5ckpt_saver_save, saver, graph, argv[2], &options, NULL), "starting the save");
    CALL(h5ckpt_graph_free, graph);
    require(dlclose(library) == 0, "unloading the library");
    /* Some C libraries never unload. The exit then finishes the save. */
    if (!dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD))
        require(unlink(argv[2]) == 0, "finding the checkpoint");
    pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    int ending;
    require(waitpid(child, &ending, 0) == child && !ending, "forking");
    return EXIT_SUCCESS;
}
