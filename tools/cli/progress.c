#include "progress.h"

#include "labels.h"

#include <stdio.h>
#include <unistd.h>

static const char full_bar[] = "##############################";
enum { BAR_WIDTH = sizeof full_bar - 1 };

struct progress progress_begin(const char *activity)
{
    return (struct progress){.activity = activity, .visible = isatty(STDERR_FILENO), .percent = -1};
}

bool progress_update(void *user, uint64_t done, uint64_t total)
{
    struct progress *progress = user;
    int percent = done < total ? (int)(100 * (double)done / (double)total) : 100;
    if (!progress->visible || percent == progress->percent)
        return true;
    progress->percent = percent;
    int width = fprintf(stderr, "\r%s [%-*.*s] %3d%% of %s", progress->activity, BAR_WIDTH,
                        percent * BAR_WIDTH / 100, full_bar, percent, size_label(total).text);
    progress->width = width > progress->width ? width : progress->width;
    return true;
}

void progress_end(const struct progress *progress)
{
    if (progress->width)
        fprintf(stderr, "\r%*s\r", progress->width, "");
}
