/* Writes the golden files into the working folder. Those of a released format are never written again. */
#include "sample.h"

#include <stdio.h>

int main(void)
{
    for (enum sample_kind kind = 0; kind < SAMPLE_KINDS; kind++) {
        h5ckpt_error *error = NULL;
        if (sample_save(kind, samples[kind].name, &error)) {
            fprintf(stderr, "%s\n", h5ckpt_error_message(error));
            h5ckpt_error_free(error);
            return 1;
        }
    }
    return 0;
}
