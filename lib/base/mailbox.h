/* Lets a background save's thread hand work to the program's thread, which runs it when it next polls or
 * waits. The mailbox also tells when the save's thread has ended. */
#ifndef HC_BASE_MAILBOX_H
#define HC_BASE_MAILBOX_H

#include "h5ckpt.h"

#include <pthread.h>

typedef h5ckpt_status (*hc_mailbox_work)(void *context, h5ckpt_error **err);

struct hc_mailbox {
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed,
        served; /* the program waits for the first, and the save's thread for the second */
    struct hc_posted_work *posted;
    bool has_ended;
};

#define HC_NEW_MAILBOX                                                                                       \
    ((struct hc_mailbox){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* On the save's thread. Waits until the program's thread has run `work`, and returns its result. */
h5ckpt_status hc_mailbox_post(struct hc_mailbox *mailbox, hc_mailbox_work work, void *context,
                              h5ckpt_error **err);
/* The last thing that the save's thread does. */
void hc_mailbox_end(struct hc_mailbox *mailbox);
/* Runs the posted work, with `waits` until the save's thread has ended. Returns whether it has ended. */
bool hc_mailbox_serve(struct hc_mailbox *mailbox, bool waits);

#endif
