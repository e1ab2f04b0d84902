/* What clients ask for: runs that grow from what a client holds, and signals that scripts post. */
#pragma once

#include "core/signal/signal.h"
#include "replica.h"

/* Lasts until the seed ends, and may reach the gateway any number of times. */
struct request {
    const char *name;
    struct signal *sent;
    const struct signal *signal; /* that, or as it was stored for the verdict that is next */
    bool was_accepted;
};

/* One arrival of a request in Redis. */
struct delivery {
    struct request *request;
    struct signal *signal;
    const char *ticket;
    struct list forecasts; /* verdicts.c's */
};

/* For a signal from one thread to another, which it takes over. It may have been sent before. */
struct request *requests_add_internal(const char *thread_id, struct signal *signal);

/* The request that a stored signal comes from. */
struct request *requests_recognize(const char *thread_id, const struct signal *signal);

/* For the caller to free. */
struct signal *requests_copy_signal(const struct request *request);

void requests_begin(void);
void requests_end(void);

/* A run changes `replica` as its user would before sending it. */
struct request *requests_make_run(struct replica *replica);
struct request *requests_make_connect(struct replica *replica);

/* Gives what the client's last run asked for: in the calm all of it, and as an operator. */
struct request *requests_make_answers(struct replica *replica);

struct request *requests_make_signal(void);
struct request *requests_make_stop(void);

/* One that was made before, or NULL. */
struct request *requests_pick_earlier(void);
