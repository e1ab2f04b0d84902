/* What clients ask for: runs that grow from what a client holds, and signals that scripts post. */
#pragma once

#include "core/signal/signal.h"
#include "replica.h"

/* Lasts until the seed ends, and may reach the gateway any number of times. */
struct request {
    const char *name;
    struct signal *signal;
    struct buffer text; /* as it is stored */
    bool was_accepted;
};

/* One arrival of a request. */
struct delivery {
    struct request *request;
    const char *ticket;
    struct store *store;
    bool is_judged;
    const char *refusal; /* may be NULL */
};

/* Takes `signal` over. The other functions here free what they make. */
struct request *requests_create(const char *name, struct signal *signal);
void requests_free(struct request *request);

void requests_begin(void);
void requests_end(void);

/* A run changes `replica` as its user would before sending it. */
struct request *requests_make_run(struct replica *replica);
struct request *requests_make_connect(struct replica *replica);

/* An operator's run that gives the thread all that it waits for. */
struct request *requests_make_closing(struct replica *replica);

struct request *requests_make_signal(void);

/* One that was made before, or NULL. */
struct request *requests_pick_earlier(void);
