#include "support.h"

#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t plain_calls, sender;

static void count_call(int signal)
{
    (void)signal;
    plain_calls++;
}

static void note_sender(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    sender = info->si_pid;
}

static void handle(int signal, void (*handler)(int))
{
    ck_assert_int_eq(sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL), 0);
}

static struct sigaction action_of(int signal)
{
    struct sigaction action;
    ck_assert_int_eq(sigaction(signal, NULL, &action), 0);
    return action;
}

TEST(a_watched_signal_sets_a_flag_and_reaches_the_earlier_handler)
{
    handle(SIGTERM, count_call);
    handle(SIGINT, SIG_DFL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO}, NULL);
    OK(h5ckpt_signals_watch(NULL, 0, ERR));
    FAILS(H5CKPT_ERR_DUPLICATE, h5ckpt_signals_watch(NULL, 0, ERR), "already");
    const int usual[] = {SIGTERM, SIGINT, SIGUSR1};
    for (size_t i = 0; i < COUNT(usual); i++) {
        ck_assert_int_eq(h5ckpt_signals_take(), 0);
        raise(usual[i]);
        ck_assert_int_eq(h5ckpt_signals_take(), usual[i]);
    }
    ck_assert(plain_calls == 1 && sender == getpid());
    ck_assert((action_of(SIGINT).sa_flags & SA_RESTART) && !(action_of(SIGTERM).sa_flags & SA_RESTART));

    h5ckpt_signals_unwatch();
    raise(SIGTERM);
    ck_assert(plain_calls == 2 && h5ckpt_signals_take() == 0);
    ck_assert(action_of(SIGINT).sa_handler == SIG_DFL && action_of(SIGUSR1).sa_sigaction == note_sender);
}
END_TEST

TEST(only_the_given_signals_are_watched_and_each_once)
{
    handle(SIGTERM, SIG_DFL);
    handle(SIGHUP, count_call);
    OK(h5ckpt_signals_watch((const int[]){SIGHUP, SIGHUP}, 2, ERR));
    raise(SIGHUP);
    ck_assert(plain_calls == 1 && h5ckpt_signals_take() == SIGHUP &&
              action_of(SIGTERM).sa_handler == SIG_DFL);
    h5ckpt_signals_unwatch();
}
END_TEST

TEST(a_handler_installed_during_the_watch_outlives_it)
{
    OK(h5ckpt_signals_watch(NULL, 0, ERR));
    handle(SIGUSR1, count_call);
    h5ckpt_signals_unwatch();
    h5ckpt_signals_unwatch();
    ck_assert(action_of(SIGUSR1).sa_handler == count_call);
}
END_TEST

TEST(a_refused_watch_installs_nothing)
{
    handle(SIGHUP, count_call);
    const int bad[] = {SIGKILL, SIGSTOP, SIGSEGV, 0, -1, 1000};
    for (size_t i = 0; i < COUNT(bad); i++) {
        FAILS(H5CKPT_ERR_INVALID, h5ckpt_signals_watch((const int[]){SIGHUP, bad[i]}, 2, ERR),
              format("signal %d", bad[i]));
        ck_assert(action_of(SIGHUP).sa_handler == count_call);
    }
    FAILS(H5CKPT_ERR_INVALID, h5ckpt_signals_watch(bad, 0, ERR), "empty");
}
END_TEST

enum { HOSTS = 3 };

/* Handlers that call the one they replaced. */
static struct sigaction replaced[HOSTS];
static volatile sig_atomic_t host_calls[HOSTS];

static void chain(int host, int signal, siginfo_t *info, void *context)
{
    host_calls[host]++;
    if (replaced[host].sa_flags & SA_SIGINFO)
        replaced[host].sa_sigaction(signal, info, context);
}

static void host_a(int signal, siginfo_t *info, void *context)
{
    chain(0, signal, info, context);
}

static void host_b(int signal, siginfo_t *info, void *context)
{
    chain(1, signal, info, context);
}

static void host_c(int signal, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    chain(2, signal, NULL, NULL);
}

/* 'w' watches and 'u' unwatches; 'a' to 'c' install a host's handler, and 'A' to 'C' put back what it
 * replaced. */
static void act(char action)
{
    void (*const hosts[])(int, siginfo_t *, void *) = {host_a, host_b, host_c};
    if (action == 'w') {
        OK(h5ckpt_signals_watch(NULL, 0, ERR));
    } else if (action == 'u') {
        h5ckpt_signals_unwatch();
    } else if (action >= 'a') {
        struct sigaction own = {.sa_sigaction = hosts[action - 'a'], .sa_flags = SA_SIGINFO};
        ck_assert_int_eq(sigaction(SIGUSR1, &own, &replaced[action - 'a']), 0);
    } else {
        ck_assert_int_eq(sigaction(SIGUSR1, &replaced[action - 'A'], NULL), 0);
    }
}

static const char *const orders[] = {
    "wauw",    "awbuw",    "awbuwcuw", "wabuwc", "wauwuwuw", "awbuBw",  "awbuwB",
    "awbuwuB", "wauAwbuw", "awa",      "awauw",  "wauwa",    "wauwauw", "wauwbuwcuwu",
};

TEST_EACH(each_handler_of_a_chain_runs_once, COUNT(orders))
{
    handle(SIGUSR1, SIG_IGN);
    bool is_watched = false, is_installed[HOSTS] = {false};
    for (const char *action = orders[_i]; *action; action++) {
        act(*action);
        if (*action == 'w' || *action == 'u')
            is_watched = *action == 'w';
        else
            is_installed[*action - (*action >= 'a' ? 'a' : 'A')] = *action >= 'a';
        raise(SIGUSR1);
        ck_assert_int_eq(h5ckpt_signals_take(), is_watched ? SIGUSR1 : 0);
        for (int host = 0; host < HOSTS; host++) {
            ck_assert_int_eq(host_calls[host], is_installed[host]);
            host_calls[host] = 0;
        }
    }
}
END_TEST

TEST_EACH(a_host_may_install_its_handler_during_every_watch, 2)
{
    for (int round = 1; round <= 100; round++) {
        act('w');
        raise(SIGUSR1);
        ck_assert(h5ckpt_signals_take() == SIGUSR1 && host_calls[0] + plain_calls == round - 1);
        if (_i)
            act('a');
        else
            handle(SIGUSR1, count_call);
        act('u');
    }
}
END_TEST
