/* The process's one signal watch. */
#include "base/error.h"
#include "base/memory.h"
#include "team/team.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* POSIX names no bound; this one is above every system's. */
enum { SIGNAL_LIMIT = 129 };

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "a handler may use only lock-free atomics");
static atomic_int pending;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards changes to what follows */
static bool is_on, is_watched[SIGNAL_LIMIT];
static struct sigaction earlier[SIGNAL_LIMIT];

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void note_signal(int signal, siginfo_t *info, void *context)
{
    const struct sigaction *next = &earlier[signal];
    atomic_store(&pending, signal);
    if (!has_handler(next))
        return;
    if (next->sa_flags & SA_SIGINFO)
        next->sa_sigaction(signal, info, context);
    else
        next->sa_handler(signal);
}

/* After a fault, a handler that returns would meet the same fault again. */
static bool is_watchable(int signal)
{
    return signal > 0 && signal < SIGNAL_LIMIT && signal != SIGSEGV && signal != SIGBUS && signal != SIGFPE &&
           signal != SIGILL;
}

static bool install(int signal)
{
    if (is_watched[signal])
        return true;
    /* Read first, since the handler may run before the call that installs it has returned. */
    if (sigaction(signal, NULL, &earlier[signal]) != 0)
        return false;
    /* An earlier handler keeps its mask, its stack, and its choice to interrupt system calls. */
    struct sigaction action = earlier[signal];
    action.sa_flags =
        SA_SIGINFO | (has_handler(&action) ? action.sa_flags & (SA_RESTART | SA_ONSTACK) : SA_RESTART);
    action.sa_sigaction = note_signal;
    return is_watched[signal] = sigaction(signal, &action, NULL) == 0;
}

static void uninstall_all(void)
{
    for (int signal = 1; signal < SIGNAL_LIMIT; signal++) {
        struct sigaction now;
        /* A handler that the host has installed since is not ours to remove. */
        if (is_watched[signal] && sigaction(signal, NULL, &now) == 0 && now.sa_sigaction == note_signal)
            (void)sigaction(signal, &earlier[signal], NULL);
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
        if (!is_watchable(signals[i]) || !install(signals[i])) {
            uninstall_all();
            return hc_fail(err, H5CKPT_ERR_INVALID, "signal %d cannot be watched", signals[i]);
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
    h5ckpt_error *error = NULL;
    uint64_t news[] = {signal ? (uint64_t)h5ckpt_signals_take() : 0, !signal};
    status = hc_team_maximum(&copy, news, HC_COUNT(news), &error);
    if (!status && news[1])
        status = hc_fail(&error, H5CKPT_ERR_INVALID, "`signal` is NULL on a rank");
    if (signal)
        *signal = (int)news[0];
    hc_error_move(err, error);
    return status;
}
