/* The process's one signal watch.
 *
 * A host handler that is installed over ours may call ours in turn, and goes on doing so after the watch has
 * ended. If the next watch put the same function on top, the two would call each other for ever. So each
 * installation is a layer with a function of its own, which knows the handler below it. */
#include "base/error.h"
#include "base/memory.h"
#include "team/team.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* POSIX names no bound; this one is above every system's. */
enum { SIGNAL_LIMIT = 129 };

enum layer_state {
    REMOVED,  /* or never used */
    PLACED,   /* on top, or perhaps called by a handler that the host has installed since */
    BYPASSED, /* the handler below it has been installed again, above it */
};

struct layer {
    struct sigaction below;
    atomic_int state;
    uint64_t placed_at; /* counts installations */
};

typedef void layer_function(int signal, siginfo_t *info, void *context);

/* clang-format off */
#define EACH_LAYER(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
/* clang-format on */
#define DECLARE(number) static layer_function enter_layer_##number;
#define LIST(number) enter_layer_##number,
EACH_LAYER(DECLARE)
static layer_function *const functions[] = {EACH_LAYER(LIST)};
enum { LAYERS = HC_COUNT(functions), NO_LAYER = -1 };

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "a handler may use only lock-free atomics");
static atomic_int pending;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards changes to what follows */
static bool is_on;
static atomic_int is_watched[SIGNAL_LIMIT];
static struct layer layers[SIGNAL_LIMIT][LAYERS];
static uint64_t installations;

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* A handler that is also above this layer has run already. */
static bool has_run(int signal, int number)
{
    const struct layer *layer = &layers[signal][number];
    struct sigaction top;
    if (sigaction(signal, NULL, &top) != 0 || top.sa_sigaction == functions[number])
        return false;
    int state = layer->state;
    return state == BYPASSED || (state == PLACED && top.sa_handler == layer->below.sa_handler);
}

static void note_signal(int number, int signal, siginfo_t *info, void *context)
{
    const struct sigaction *next = &layers[signal][number].below;
    if (is_watched[signal])
        atomic_store(&pending, signal);
    if (!has_handler(next) || has_run(signal, number))
        return;
    if (next->sa_flags & SA_SIGINFO)
        next->sa_sigaction(signal, info, context);
    else
        next->sa_handler(signal);
}

#define DEFINE(number)                                                                                       \
    static void enter_layer_##number(int signal, siginfo_t *info, void *context)                             \
    {                                                                                                        \
        note_signal(number, signal, info, context);                                                          \
    }
EACH_LAYER(DEFINE)

/* After a fault, a handler that returns would meet the same fault again. */
static bool is_watchable(int signal)
{
    return signal > 0 && signal < SIGNAL_LIMIT && signal != SIGSEGV && signal != SIGBUS && signal != SIGFPE &&
           signal != SIGILL;
}

static int layer_of(const struct sigaction *action)
{
    for (int number = 0; number < LAYERS; number++) {
        if (action->sa_sigaction == functions[number])
            return number;
    }
    return NO_LAYER;
}

/* The host may still hold the function of any layer that was ever placed, so the best is one that had the
 * same handler below it, and the next best the one that has been out of use for longest. */
static int spare_layer(int signal, const struct sigaction *top)
{
    const struct layer *all = layers[signal];
    int spare = NO_LAYER;
    for (int number = 0; number < LAYERS; number++) {
        if (all[number].state == REMOVED && all[number].below.sa_handler == top->sa_handler)
            return number;
        if (all[number].state != PLACED &&
            (spare == NO_LAYER || all[number].placed_at < all[spare].placed_at))
            spare = number;
    }
    return spare;
}

static bool place(int signal, int number)
{
    struct layer *layer = &layers[signal][number];
    /* An earlier handler keeps its mask, its stack, and its choice to interrupt system calls. */
    struct sigaction action = layer->below;
    action.sa_flags =
        SA_SIGINFO | (has_handler(&action) ? action.sa_flags & (SA_RESTART | SA_ONSTACK) : SA_RESTART);
    action.sa_sigaction = functions[number];
    /* Set first, since the handler may run before the call that installs it has returned. */
    is_watched[signal] = true;
    if (sigaction(signal, &action, NULL) != 0)
        return false;
    layer->state = PLACED;
    layer->placed_at = ++installations;
    return true;
}

static h5ckpt_status install(int signal, h5ckpt_error **err)
{
    struct sigaction top;
    if (!is_watchable(signal) || sigaction(signal, NULL, &top) != 0)
        return hc_fail(err, H5CKPT_ERR_INVALID, "signal %d cannot be watched", signal);
    int number = layer_of(&top);
    if (number == NO_LAYER) {
        if ((number = spare_layer(signal, &top)) == NO_LAYER)
            return hc_fail(
                err, H5CKPT_ERR_LIMIT,
                "signal %d cannot be watched: %d different handlers were installed over its earlier "
                "watches, which is the limit",
                signal, LAYERS);
        for (struct layer *layer = layers[signal]; layer < layers[signal] + LAYERS; layer++) {
            if (layer->state == PLACED && layer->below.sa_handler == top.sa_handler)
                layer->state = BYPASSED;
        }
        layers[signal][number].below = top;
    }
    return place(signal, number) ? H5CKPT_OK
                                 : hc_fail(err, H5CKPT_ERR_INVALID, "signal %d cannot be watched", signal);
}

static void uninstall_all(void)
{
    for (int signal = 1; signal < SIGNAL_LIMIT; signal++) {
        struct sigaction top;
        /* A handler that the host has installed since is not ours to remove. */
        int number = is_watched[signal] && sigaction(signal, NULL, &top) == 0 ? layer_of(&top) : NO_LAYER;
        if (number != NO_LAYER) {
            layers[signal][number].state = REMOVED;
            (void)sigaction(signal, &layers[signal][number].below, NULL);
        }
        is_watched[signal] = false;
    }
    is_on = false;
}

static h5ckpt_status install_all(const int *signals, size_t count, h5ckpt_error **err)
{
    if (is_on)
        return hc_fail(err, H5CKPT_ERR_DUPLICATE, "a signal watch is on already");
    if (!count)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the list of signals is empty; NULL gives the usual ones");
    for (size_t i = 0; i < count; i++) {
        h5ckpt_status status = install(signals[i], err);
        if (status) {
            uninstall_all();
            return status;
        }
    }
    is_on = true;
    return H5CKPT_OK;
}

h5ckpt_status h5ckpt_signals_watch(const int *signals, size_t count, h5ckpt_error **err)
{
    static const int usual[] = {SIGTERM, SIGINT, SIGUSR1};
    pthread_mutex_lock(&lock);
    h5ckpt_status status = install_all(signals ? signals : usual, signals ? count : HC_COUNT(usual), err);
    pthread_mutex_unlock(&lock);
    return status;
}

void h5ckpt_signals_unwatch(void)
{
    pthread_mutex_lock(&lock);
    uninstall_all();
    pthread_mutex_unlock(&lock);
}

int h5ckpt_signals_take(void)
{
    return atomic_exchange(&pending, 0);
}

h5ckpt_status h5ckpt_team_signals_take(const h5ckpt_team *team, int *signal, h5ckpt_error **err)
{
    h5ckpt_team copy;
    h5ckpt_status status = hc_team_copy(&copy, team, err);
    if (status)
        return status;
    uint64_t news[] = {signal ? (uint64_t)h5ckpt_signals_take() : 0, !signal};
    status = hc_team_maximum(&copy, news, HC_COUNT(news), err);
    if (!status && news[1])
        status = hc_fail(err, H5CKPT_ERR_INVALID, "`signal` is NULL on a rank");
    if (signal)
        *signal = (int)news[0];
    return status;
}
