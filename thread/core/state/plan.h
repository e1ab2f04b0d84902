/* How a composite agent is made of others. A turn journals its plan as it begins, so that a change
 * of the configuration never makes it repeat or skip a member. It owns what it points to. */
#pragma once

#include "base/list.h"
#include "core/record/record.h"

enum plan_kind {
    PLAN_SEQUENCE,
    PLAN_PARALLEL,
    PLAN_RACE,
    PLAN_LOOP,
    PLAN_ROUTE,
    PLAN_EACH,
};

struct plan {
    enum plan_kind kind;
    struct list
        members;   /* char: agents' names, at least one. Of a route, only the one that chooses */
    char *field;   /* in the typed output that decides a loop, a route or an `each` */
    cJSON *routes; /* an agent's name by the value of that field */
    int64_t count_max; /* a loop's rounds, or the members of an `each` that run at once */
    bool hands_off;    /* a route's members get the conversation */
};

/* As the configuration and the journal spell it. */
const char *plan_kind_name(enum plan_kind kind);

/* Whether it is more than a list of members, and has a `field`. */
bool plan_reads_field(const struct plan *plan);

/* Reads the record that starts one, for the caller to free. Returns NULL if it is malformed. */
struct plan *plan_parse(const struct record *record);

/* The agent that a route has for this value of its field, or NULL. */
const char *plan_find_route(const struct plan *plan, const cJSON *value);

void plan_free(struct plan *plan); /* takes NULL */
