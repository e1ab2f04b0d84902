/* Turns what has been journaled into metrics, activity, log lines and exported spans. */
#pragma once

#include "base/json/json.h"
#include "log/usage/activity.h"

/* `outlines` are those of a batch (core/record/entry.h) that this node has just stored. */
void observer_read(struct activity *activity, const char *thread_id, const cJSON *outlines);
