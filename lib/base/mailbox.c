#include "base/mailbox.h"

struct hc_posted_work {
    hc_mailbox_work work;
    void *context;
    h5ckpt_error **err;
    h5ckpt_status status;
    bool is_done;
};

h5ckpt_status hc_mailbox_post(struct hc_mailbox *mailbox, hc_mailbox_work work, void *context,
                              h5ckpt_error **err)
{
    struct hc_posted_work posted = {work, context, err};
    pthread_mutex_lock(&mailbox->lock);
    mailbox->posted = &posted;
    pthread_cond_broadcast(&mailbox->changed);
    while (!posted.is_done)
        pthread_cond_wait(&mailbox->served, &mailbox->lock);
    pthread_mutex_unlock(&mailbox->lock);
    return posted.status;
}

void hc_mailbox_end(struct hc_mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->has_ended = true;
    pthread_cond_broadcast(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->lock);
}

bool hc_mailbox_serve(struct hc_mailbox *mailbox, bool waits)
{
    pthread_mutex_lock(&mailbox->lock);
    while (mailbox->posted || (waits && !mailbox->has_ended)) {
        struct hc_posted_work *posted = mailbox->posted;
        if (!posted) {
            pthread_cond_wait(&mailbox->changed, &mailbox->lock);
            continue;
        }
        /* An exit may serve the mailbox too, and the work waits for libhdf5's lock. */
        mailbox->posted = NULL;
        pthread_mutex_unlock(&mailbox->lock);
        h5ckpt_status status = posted->work(posted->context, posted->err);
        pthread_mutex_lock(&mailbox->lock);
        posted->status = status;
        posted->is_done = true;
        pthread_cond_signal(&mailbox->served);
    }
    bool has_ended = mailbox->has_ended;
    pthread_mutex_unlock(&mailbox->lock);
    return has_ended;
}
