/* A device for tests and benchmarks. A thread of its own does the copies, late and in a random order. Its
 * memory is the host's: a copy's place is the sum of its buffer and its address. It aborts if the library
 * breaks a rule of h5ckpt_driver. */
#ifndef SIMULATED_DEVICE_H
#define SIMULATED_DEVICE_H

#include <h5ckpt.h>

/* The program may use these between calls. */
struct simulation {
    h5ckpt_device *device;
    double bytes_per_second; /* 0: as fast as memory */
    intptr_t shift;          /* from an address on the device to the memory that stands for it */
    /* The program's queued work, which is done when a `begin` asks for it. */
    void (*work)(void *context);
    void *context;
    _Atomic long failing_call; /* counts down with each call that can fail; the one that reaches 0 does */
    _Atomic size_t copies, in_flight, most_in_flight, fences, allocations, staging_bytes;
};

/* It ends with its device, in h5ckpt_device_free. */
struct simulation *simulation_new(void);
/* While it is held, copies are queued but none is done, and a fence does not wait for them. */
void simulation_hold(struct simulation *simulation, bool is_held);

#endif
