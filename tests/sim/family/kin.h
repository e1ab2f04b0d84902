/* Each thread's place in the family and how its turn stands, as its own journal and its parent's
 * say. check_kin keeps this, and hears a record before the other checks do. */
#pragma once

#include "check.h"

#define CHECK_ONCE "a member starts once, and works again only when it is told to"
#define CHECK_STOP "nothing works on after the run of a stop"
#define CHECK_PLAN "a composite runs its members as its plan says"
#define CHECK_BRIEFING "a member is given its request and the outputs before it"
#define CHECK_ANSWER "a composite gains only its final answer, once its members have ended"
#define CHECK_TOTALS "the root knows of every descendant and all usage"

/* Lasts until the seed ends. */
struct kin {
    const struct ledger *ledger;
    struct kin *parent; /* NULL for the root */
    const struct agent *agent;
    const char *call_id; /* that it answers, or else NULL and it has a place in a plan */
    int64_t stage;
    int64_t slot;
    struct list children; /* all that it ever had */
    struct list members;  /* those of its plan that still count */

    enum turn_status status;
    enum turn_status former_status; /* before its turn was last resumed */
    const char *code;               /* that it last failed or was cancelled with */
    const char *text;               /* these two are its answer, once it has completed */
    const cJSON *output;
    int unclosed_count; /* of resources, with those that are being opened */
    struct list order_ids;
    size_t heard_count;
    bool is_stopped;    /* by its latest order */
    bool is_refused;    /* its thread could not be made */
    bool has_delivered; /* its parent has taken its answer, and not asked for another */

    /* check_plans.c keeps these. */
    const char *request;
    const cJSON *earlier; /* [{agent, text, output?} or {item}], or NULL */
    size_t history_count; /* of the messages that users and agents said before the request */
    bool is_handed_off;
    size_t first_position; /* of its turn's messages */
};

struct kin *kin_of(const struct ledger *ledger);
struct kin *kin_child_of(const struct journaled *record); /* that it names, or NULL */
const struct list *kin_list(void);

/* The member with this place, or NULL. */
const struct kin *kin_member(const struct kin *kin, int64_t stage, int64_t slot);

/* It or one of its descendants that has a turn, a resource or an order to see to; or NULL. */
const struct kin *kin_find_busy(const struct kin *kin);

extern const struct check check_kin, check_lives, check_plans, check_approvals, check_totals;
