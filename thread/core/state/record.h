/* The types of the core's journal records. docs/architecture.md gives their payloads. They are part
 * of the stored format: add to them, but never change what one means. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define RECORD_PREFIX "gateway."

/* As opposed to an appended event's. `type` may be NULL. */
static inline bool record_is_own(const char *type)
{
    return type && strncmp(type, RECORD_PREFIX, strlen(RECORD_PREFIX)) == 0;
}

#define RECORD_THREAD_CREATED RECORD_PREFIX "thread_created"
#define RECORD_HISTORY_ADDED RECORD_PREFIX "history_added"
#define RECORD_MESSAGES_QUEUED RECORD_PREFIX "messages_queued"
#define RECORD_REWOUND RECORD_PREFIX "rewound"
#define RECORD_MESSAGE_REMOVED RECORD_PREFIX "message_removed"
#define RECORD_STATE_REPLACED RECORD_PREFIX "state_replaced"
#define RECORD_CLIENT_DECLARED RECORD_PREFIX "client_declared"
#define RECORD_SIGNAL_ACCEPTED RECORD_PREFIX "signal_accepted"
#define RECORD_TURN_STARTED RECORD_PREFIX "turn_started"
#define RECORD_TURN_RESUMED RECORD_PREFIX "turn_resumed"
#define RECORD_TURN_ENDED RECORD_PREFIX "turn_ended"
#define RECORD_MODEL_STARTED RECORD_PREFIX "model_started"
#define RECORD_MODEL_FAILED RECORD_PREFIX "model_failed"
#define RECORD_MODEL_FINISHED RECORD_PREFIX "model_finished"
#define RECORD_OMITTED RECORD_PREFIX "omitted"
#define RECORD_CALL_PLANNED RECORD_PREFIX "call_planned"
#define RECORD_CALL_ANSWERED RECORD_PREFIX "call_answered"
#define RECORD_CALL_STARTED RECORD_PREFIX "call_started"
#define RECORD_CALL_FAILED RECORD_PREFIX "call_failed"
#define RECORD_CALL_FINISHED RECORD_PREFIX "call_finished"
#define RECORD_TURN_STEERED RECORD_PREFIX "turn_steered"
#define RECORD_TURN_CLOSING RECORD_PREFIX "turn_closing"
#define RECORD_ANSWER_ACCEPTED RECORD_PREFIX "answer_accepted"
#define RECORD_ANSWER_REJECTED RECORD_PREFIX "answer_rejected"
#define RECORD_TASK_STARTED RECORD_PREFIX "task_started"
#define RECORD_TASK_FAILED RECORD_PREFIX "task_failed"
#define RECORD_TASK_FINISHED RECORD_PREFIX "task_finished"
#define RECORD_INTERRUPT_ANSWERED RECORD_PREFIX "interrupt_answered"
#define RECORD_ANSWERS_DELIVERED RECORD_PREFIX "answers_delivered"
#define RECORD_THREAD_DESCRIBED RECORD_PREFIX "thread_described"
#define RECORD_ANNOUNCED RECORD_PREFIX "announced"
#define RECORD_ANNOUNCEMENT_FAILED RECORD_PREFIX "announcement_failed"
#define RECORD_RESTED RECORD_PREFIX "rested"
#define RECORD_PLAN_STARTED RECORD_PREFIX "plan_started"
#define RECORD_PLAN_FINISHED RECORD_PREFIX "plan_finished"
#define RECORD_CHILD_STARTED RECORD_PREFIX "child_started"
#define RECORD_CHILD_ORDERED RECORD_PREFIX "child_ordered"
#define RECORD_CHILD_REPORTED RECORD_PREFIX "child_reported"
#define RECORD_REPORTED RECORD_PREFIX "reported"
