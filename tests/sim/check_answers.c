/* An interrupt is closed by the first valid answer in the stream, its deadline or its turn's end.
 */
#include <string.h>

#include "agents.h"
#include "base/timestamp.h"
#include "check.h"

struct interrupt {
    const char *id;
    const char *call_id; /* of an approval; NULL for an upstream agent's */
    bool is_review;
    bool needs_operator;
    char deadline[TIMESTAMP_BYTES]; /* or empty */
    bool is_open;
    bool is_reopened;
    const cJSON *winner;
    const char *announcement_key;
    bool is_announced;
};

static struct list interrupts;
static struct table victories; /* a set of each request's name with an id that it has won */

static struct interrupt *find(const char *id, const char *call_id)
{
    for (size_t index = interrupts.count; index-- > 0;) {
        struct interrupt *interrupt = interrupts.items[index];
        if (id ? text_equal(interrupt->id, id) : text_equal(interrupt->call_id, call_id))
            return interrupt;
    }
    return NULL;
}

const cJSON *check_winning_answer(const char *interrupt_id)
{
    const struct interrupt *interrupt = find(interrupt_id, NULL);
    return interrupt ? interrupt->winner : NULL;
}

bool check_approves(const cJSON *answer)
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
           (!edited || !check_approves(answer->json) ||
            (!interrupt->is_review && agents_accept_arguments(edited)));
}

static const struct answer *first_valid(const struct interrupt *interrupt,
                                        const struct request *request)
{
    LIST_EACH (const struct answer, answer, &request->signal->answers) {
        if (is_valid(interrupt, request, answer))
            return answer;
    }
    return NULL;
}

static void raise_interrupt(const struct record *record, const cJSON *json)
{
    struct interrupt *interrupt = sim_allocate(sizeof *interrupt);
    *interrupt = (struct interrupt){
        .id = json_get_string(json, "id"),
        .call_id = json_get_string(record->payload, "toolCallId"),
        .is_review = sim_is(record->payload, "task", "review"),
        .needs_operator = sim_is(json_get(json, "metadata"), "approver", "operator"),
        .is_open = true,
        .is_reopened = text_equal(record->type, RECORD_MODEL_FAILED),
    };
    if (json_get(record->payload, "subject"))
        interrupt->call_id = json_get_string(record->payload, "subject");
    if (json_get(record->payload, "deadlineMs"))
        timestamp_format(interrupt->deadline, json_get_integer(record->payload, "deadlineMs", 0));
    list_append(&interrupts, interrupt);
}

static void close_interrupt(const struct record *record, struct interrupt *interrupt,
                            const cJSON *recorded)
{
    SIM_CHECK(CHECK_FIRST_ANSWER, interrupt && interrupt->is_open, "That interrupt is not open.");
    interrupt->is_open = false;
    bool is_late = interrupt->deadline[0] && strcmp(record->created_at, interrupt->deadline) >= 0;
    SIM_CHECK(CHECK_FIRST_ANSWER, is_late == sim_is(recorded, "status", "expired"),
              "The deadline is \"%s\".", interrupt->deadline);
    if (is_late) {
        sim_count("approval expired");
        return;
    }
    const struct answer *answer = record->request ? first_valid(interrupt, record->request) : NULL;
    SIM_CHECK(CHECK_FIRST_ANSWER,
              answer && sim_is(recorded, "status", answer->status) &&
                  json_equal(json_get(recorded, "payload"), answer->payload),
              "This is not the first valid answer to %s.", interrupt->id);
    interrupt->winner = answer->json;
    bool is_new = table_add(&victories, sim_format("%s %s", record->request->name, interrupt->id));
    SIM_CHECK(CHECK_SIGNALS, is_new || interrupt->is_reopened, "%s answers %s a second time.",
              record->request->name, interrupt->id);
}

static void on_record(const struct record *record)
{
    const cJSON *payload = record->payload;
    if (json_get(payload, "interrupt"))
        raise_interrupt(record, json_get(payload, "interrupt"));
    JSON_EACH (interrupt, json_get(payload, "interrupts"))
        raise_interrupt(record, interrupt);

    if (text_equal(record->type, RECORD_CALL_ANSWERED)) {
        close_interrupt(record, find(NULL, json_get_string(payload, "toolCallId")), payload);
    } else if (text_equal(record->type, RECORD_INTERRUPT_ANSWERED)) {
        const cJSON *answer = json_get(payload, "answer");
        close_interrupt(record, find(json_get_string(answer, "interruptId"), NULL), answer);
    } else if (text_equal(record->type, RECORD_ANNOUNCED)) {
        find(json_get_string(payload, "interruptId"), NULL)->is_announced = true;
    } else if (text_equal(record->type, RECORD_TURN_ENDED) ||
               text_equal(record->type, RECORD_TURN_CLOSING)) {
        LIST_EACH (struct interrupt, interrupt, &interrupts)
            interrupt->is_open = false;
    }
}

static void on_verdict(const struct request *request, const struct verdict *verdict)
{
    JSON_EACH (notice, verdict->notices) {
        if (sim_is(notice, "code", "already_answered"))
            sim_count("answer lost to an earlier one");
    }
    if (request->was_accepted || text_equal(verdict->refusal.code, "forbidden"))
        return;
    LIST_EACH (const struct interrupt, interrupt, &interrupts)
        SIM_CHECK(CHECK_FIRST_ANSWER, !interrupt->is_open || !first_valid(interrupt, request),
                  "%s has a valid answer to %s, which stays open.", request->name, interrupt->id);
}

void check_announcement(const cJSON *body, const char *key)
{
    struct interrupt *interrupt = find(json_get_string(json_get(body, "interrupt"), "id"), NULL);
    SIM_CHECK(CHECK_INTENT, interrupt, "An interrupt is announced before it is stored.");
    SIM_CHECK(CHECK_RESULT_ONCE, !interrupt->is_announced, "%s is announced again.", interrupt->id);
    LIST_EACH (const struct interrupt, other, &interrupts) {
        if (other->announcement_key)
            SIM_CHECK(CHECK_KEYS, text_equal(other->announcement_key, key) == (other == interrupt),
                      "%s is announced with %s, and %s was with %s.", interrupt->id, key, other->id,
                      other->announcement_key);
    }
    interrupt->announcement_key = sim_format("%s", key);
}

static void on_rest(void)
{
    LIST_EACH (const struct interrupt, interrupt, &interrupts) {
        if (!interrupt->is_open)
            continue;
        SIM_CHECK(CHECK_REST, !interrupt->deadline[0], "%s never expires.", interrupt->id);
        SIM_CHECK(CHECK_REST, interrupt->is_announced || !agents_have_webhook(),
                  "%s is never announced.", interrupt->id);
    }
}

static void on_end(void)
{
    list_free(&interrupts);
    table_free(&victories);
}

const struct check check_answers = {on_record, on_verdict, on_rest, on_end};
