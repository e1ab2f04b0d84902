#include "interrupt.h"

#include <string.h>

#include "agents.h"

struct interrupt interrupt_read(const struct journaled *record, const cJSON *json)
{
    const cJSON *payload = record->payload;
    struct interrupt interrupt = {
        .id = json_get_string(json, "id"),
        .call_id = json_get_string(payload, json_get(payload, "task") ? "subject" : "toolCallId"),
        .is_review = sim_is(payload, "task", "review"),
        .needs_operator = sim_is(json_get(json, "metadata"), "approver", "operator"),
        .is_open = true,
        .is_reopened = text_equal(record->type, "gateway.model_failed"),
    };
    if (json_get(payload, "deadlineMs"))
        timestamp_format(interrupt.deadline, json_get_integer(payload, "deadlineMs", 0));
    return interrupt;
}

bool interrupt_answers_equal(const cJSON *left, const cJSON *right)
{
    return sim_is(left, "status", json_get_string(right, "status")) &&
           json_equal(json_get(left, "payload"), json_get(right, "payload"));
}

bool interrupt_approves(const cJSON *answer)
{
    return sim_is(answer, "status", "resolved") &&
           cJSON_IsTrue(json_get(json_get(answer, "payload"), "approved"));
}

static bool is_valid(const struct interrupt *interrupt, const struct request *request,
                     const struct answer *answer)
{
    if (!text_equal(answer->interrupt_id, interrupt->id) ||
        request->signal->mode == RUN_ONLY_CONNECTS ||
        (interrupt->needs_operator && !request->signal->sender.is_operator))
        return false;
    if (!interrupt->call_id || text_equal(answer->status, "cancelled"))
        return true;
    const cJSON *edited = json_get(answer->payload, "editedArgs");
    return cJSON_IsBool(json_get(answer->payload, "approved")) &&
           (!edited || !interrupt_approves(answer->json) ||
            (!interrupt->is_review && agents_accept_arguments(edited)));
}

static const cJSON *first_valid(const struct interrupt *interrupt, const struct request *request)
{
    LIST_EACH (const struct answer, answer, &request->signal->answers) {
        if (is_valid(interrupt, request, answer))
            return answer->json;
    }
    return NULL;
}

static bool is_late(const struct interrupt *interrupt, const struct request *request)
{
    char received_at[TIMESTAMP_BYTES];
    timestamp_format(received_at, request->signal->received_ms);
    return interrupt->deadline[0] && strcmp(received_at, interrupt->deadline) >= 0;
}

bool interrupt_close(struct interrupt *interrupt, const struct journaled *record,
                     const cJSON *answer)
{
    SIM_CHECK(CHECK_FIRST_ANSWER, interrupt->is_open, "That interrupt is not open.");
    interrupt->is_open = false;
    if (!sim_is(answer, "status", "expired"))
        return true;
    SIM_CHECK(CHECK_FIRST_ANSWER, !interrupt->winner, "An answer had won in time.");
    /* A member goes by its root's clock, and a signal by that of the node that received it. */
    SIM_CHECK(CHECK_FIRST_ANSWER,
              interrupt->deadline[0] && (record->ledger != ledger_root() ||
                                         strcmp(record->created_at, interrupt->deadline) >= 0 ||
                                         (record->request && is_late(interrupt, record->request))),
              "The deadline is \"%s\".", interrupt->deadline);
    sim_count("approval expired");
    return false;
}

void interrupt_decide(struct interrupt *interrupt, const struct journaled *record,
                      const cJSON *answer)
{
    SIM_CHECK(CHECK_FIRST_ANSWER, !interrupt->winner, "%s has had its answer.", interrupt->id);
    interrupt->winner = record->request ? first_valid(interrupt, record->request) : NULL;
    SIM_CHECK(CHECK_FIRST_ANSWER,
              interrupt->winner && interrupt_answers_equal(interrupt->winner, answer),
              "This is not the first valid answer to %s.", interrupt->id);
    SIM_CHECK(CHECK_FIRST_ANSWER, !is_late(interrupt, record->request), "The deadline is \"%s\".",
              interrupt->deadline);
}

void interrupt_check_unanswered(const struct interrupt *interrupt, const struct request *request,
                                const struct verdict *verdict)
{
    SIM_CHECK(CHECK_FIRST_ANSWER,
              request->was_accepted || text_equal(verdict->refusal.code, "forbidden") ||
                  !first_valid(interrupt, request),
              "%s has a valid answer to %s, which stays open.", request->name, interrupt->id);
}
