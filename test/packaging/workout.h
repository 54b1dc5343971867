/* Calls that reach each part of the library that could disturb its host. */
#ifndef TEST_WORKOUT_H
#define TEST_WORKOUT_H

#include <stdbool.h>

/* Saves, verifies and restores a graph of its own. It asserts nothing, so any thread or child may call it. */
bool round_trip(const char *path, int seed);

/* Saves in each way, reads each format, and fails inside libhdf5. It leaves nothing open. */
void work_out(void);

#endif
