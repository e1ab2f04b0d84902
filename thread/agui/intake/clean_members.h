/* Cleans the members of an event that have a structure of their own. Each function changes `event`
 * in place, expects its member to be absent or of the right JSON type, and fails as fields_check()
 * does. */
#pragma once

#include "base/json/json.h"

/* The largest integer that clients accept. */
#define CLEAN_INTEGER_MAX INT64_C(9007199254740991)

enum {
    CLEAN_LIST_ENTRIES_MAX = 4096 /* of interrupts, ids or usage entries */
};

/* Messages of unknown roles are dropped. Of those with one id, a snapshot keeps the last in the
 * place of the first, and an input keeps the first. Nothing of an input stays but `messages`. */
bool clean_members_messages(cJSON *event, struct error *error);
bool clean_members_input(cJSON *event, struct error *error);

/* An outcome of an unknown type is dropped. */
bool clean_members_run_outcome(cJSON *event, struct error *error);
bool clean_members_subagent_outcome(cJSON *event, struct error *error);

bool clean_members_usage(cJSON *event, struct error *error);

/* Unknown operations are dropped. The others keep all their members, as RFC 6902 allows. */
bool clean_members_patch(cJSON *event, const char *key, struct error *error);

/* Checks that an integer member, if present, is from `minimum` to CLEAN_INTEGER_MAX. */
bool clean_members_check_range(const cJSON *object, const char *key, int64_t minimum,
                               struct error *error);
