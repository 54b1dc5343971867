/* Writing OUT, for convert, merge and set: progress, signals, stdout and warnings. */
#ifndef CLI_WRITING_H
#define CLI_WRITING_H

#include "output_options.h"

/* One that fails without setting `error` has complained itself. */
typedef h5ckpt_status (*writer)(void *context, const char *path, const h5ckpt_save_options *save,
                                h5ckpt_error **error);

/* With a progress bar; a signal cancels it. */
enum outcome write_file(const char *path, h5ckpt_save_options save, const char *activity, writer write,
                        void *context);
/* The same for a path that may be "-", or whose suffix may mislead. */
enum outcome write_output(const char *path, const struct output_options *options, const char *activity,
                          writer write, void *context);

#endif
