/* The example programs `demo` and `train`, whose paths come in the environment. */
#include "support.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static double number_after(const char *output, const char *label)
{
    CONTAINS(output, label);
    return strtod(strstr(output, label) + strlen(label), NULL);
}

TEST(the_demo_learns_restores_one_layer_and_shows_a_mismatch)
{
    const char *output = run("\"$DEMO\"", NULL);
    double trained = number_after(output, "steps: ");
    ck_assert(number_after(output, "before: ") < 70 && trained > 95);
    ck_assert(number_after(output, "all zeros: ") < 70 && number_after(output, "restored: ") == trained);
    CONTAINS(output, "H5CKPT_ERR_SHAPE");
    CONTAINS(output, "f32[16,2]");
    CONTAINS(output, "H5T_IEEE_F32LE");
}
END_TEST

/* Starts a run that would not end by itself, signals it after three lines of progress, and returns how it
 * ended. */
static int interrupt_training(int signal)
{
    /* The shell becomes the trainer, so the id that it prints is the trainer's. */
    FILE *output = popen("echo $$; exec \"$TRAIN\" broken 1000000000 2>&1", "r");
    char line[8192];
    ck_assert(output && fgets(line, sizeof line, output));
    pid_t trainer = (pid_t)strtol(line, NULL, 10);
    ck_assert_int_gt(trainer, 1);
    for (int lines = 1; fgets(line, sizeof line, output); lines++) {
        if (lines == 3)
            kill(trainer, signal);
    }
    return pclose(output);
}

static int64_t latest_step(const char *dir)
{
    h5ckpt_manager *manager;
    int64_t *steps;
    size_t count;
    OK(h5ckpt_manager_open(dir, NULL, &manager, ERR));
    OK(h5ckpt_manager_steps(manager, &steps, &count, ERR));
    int64_t latest = count ? steps[count - 1] : -1;
    free(steps);
    OK(h5ckpt_manager_close(manager, ERR));
    return latest;
}

TEST(training_ends_bit_identical_after_sigterm_and_sigkill)
{
    const int signals[] = {SIGTERM, SIGKILL, SIGKILL, SIGTERM};
    int64_t step = 0;
    for (size_t i = 0; i < COUNT(signals); i++) {
        int ending = interrupt_training(signals[i]);
        ck_assert(signals[i] == SIGKILL ? WIFSIGNALED(ending)
                                        : WIFEXITED(ending) && WEXITSTATUS(ending) == 3);
        ck_assert_int_gt(latest_step("broken"), step);
        step = latest_step("broken");
    }
    const char *resumed = run(format("\"$TRAIN\" broken %" PRId64, step + 250), NULL);
    const char *straight = run(format("\"$TRAIN\" straight %" PRId64, step + 250), NULL);
    ck_assert(!strstr(resumed, "step 100:") && number_after(resumed, "accuracy ") > 90);
    CONTAINS(straight, resumed);
    run(format("cmp broken/ckpt-%" PRId64 ".h5 straight/ckpt-%" PRId64 ".h5", step + 250, step + 250), NULL);
}
END_TEST
