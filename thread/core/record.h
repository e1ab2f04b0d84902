/* The types of the core's journal records. docs/architecture.md gives their payloads. They are part
 * of the stored format: add to them, but never change what one means. */
#pragma once

#define RECORD_PREFIX "gateway."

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
#define RECORD_CALL_PLANNED RECORD_PREFIX "call_planned"
#define RECORD_CALL_ANSWERED RECORD_PREFIX "call_answered"
#define RECORD_CALL_STARTED RECORD_PREFIX "call_started"
#define RECORD_CALL_FAILED RECORD_PREFIX "call_failed"
#define RECORD_CALL_FINISHED RECORD_PREFIX "call_finished"
#define RECORD_INTERRUPT_ANSWERED RECORD_PREFIX "interrupt_answered"
#define RECORD_ANSWERS_DELIVERED RECORD_PREFIX "answers_delivered"
#define RECORD_THREAD_DESCRIBED RECORD_PREFIX "thread_described"
#define RECORD_RESTED RECORD_PREFIX "rested"
