/* A second backend, with only what a bucket has: no rename, lock, link, permission or folder, and no handle
 * that keeps a deleted object readable. Its objects are the files in "run", so that a test can look at them
 * and change them as a user with another tool would. */
#ifndef TEST_BUCKET_H
#define TEST_BUCKET_H

#include <stdbool.h>

/* From now on the library reaches "run" through that backend. `fails` is asked before each request, and may
 * be NULL. */
void use_bucket(bool (*fails)(void));

/* Where it keeps the uploads that are not complete. */
#define BUCKET_UPLOADS "uploads"

#endif
