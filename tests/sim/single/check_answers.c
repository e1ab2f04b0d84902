/* An interrupt is closed by the first valid answer in the stream, its deadline or its turn's end.
 */
#include "agents.h"
#include "checks.h"
#include "interrupt.h"

struct announcement {
    const struct interrupt *interrupt;
    const char *key; /* NULL until it is first sent */
    bool is_done;
};

static struct list interrupts;
static struct list announcements; /* in the same order */
static struct table victories;    /* a set of each request's name with an id that it has won */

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

static struct announcement *find_announcement(const char *interrupt_id)
{
    return list_at(&announcements, list_index(&interrupts, find(interrupt_id, NULL)));
}

static void raise_interrupt(const struct journaled *record, const cJSON *json)
{
    struct interrupt *interrupt = sim_allocate(sizeof *interrupt);
    *interrupt = interrupt_read(record, json);
    list_append(&interrupts, interrupt);
    struct announcement *announcement = sim_allocate(sizeof *announcement);
    announcement->interrupt = interrupt;
    list_append(&announcements, announcement);
}

static void close_interrupt(const struct journaled *record, struct interrupt *interrupt,
                            const cJSON *recorded)
{
    SIM_CHECK(CHECK_FIRST_ANSWER, interrupt, "There is no such interrupt.");
    if (!interrupt_close(interrupt, record, recorded))
        return;
    interrupt_decide(interrupt, record, recorded);
    bool is_new = table_add(&victories, sim_format("%s %s", record->request->name, interrupt->id));
    SIM_CHECK(CHECK_SIGNALS, is_new || interrupt->is_reopened, "%s answers %s a second time.",
              record->request->name, interrupt->id);
}

static void on_record(const struct journaled *record)
{
    const cJSON *payload = record->payload;
    if (json_get(payload, "interrupt"))
        raise_interrupt(record, json_get(payload, "interrupt"));
    JSON_EACH (interrupt, json_get(payload, "interrupts"))
        raise_interrupt(record, interrupt);

    if (text_equal(record->type, "gateway.call_answered")) {
        close_interrupt(record, find(NULL, json_get_string(payload, "toolCallId")), payload);
    } else if (text_equal(record->type, "gateway.interrupt_answered")) {
        const cJSON *answer = json_get(payload, "answer");
        close_interrupt(record, find(json_get_string(answer, "interruptId"), NULL), answer);
    } else if (text_equal(record->type, "gateway.announced")) {
        find_announcement(json_get_string(payload, "interruptId"))->is_done = true;
    } else if (text_equal(record->type, "gateway.turn_ended") ||
               text_equal(record->type, "gateway.turn_closing")) {
        LIST_EACH (struct interrupt, interrupt, &interrupts)
            interrupt->is_open = false;
    }
}

static void on_verdict(const struct request *request, const struct verdict *verdict)
{
    LIST_EACH (const struct interrupt, interrupt, &interrupts) {
        if (interrupt->is_open)
            interrupt_check_unanswered(interrupt, request, verdict);
    }
}

static void on_attempt(const struct fake_attempt *attempt)
{
    if (attempt->performer != &fake_webhook)
        return;
    struct error error;
    const cJSON *body = sim_keep(json_parse_text(attempt->input, &error));
    const char *id = json_get_string(json_get(body, "interrupt"), "id");
    struct announcement *announcement = find_announcement(id);
    SIM_CHECK(CHECK_INTENT, announcement, "An interrupt is announced before it is stored.");
    SIM_CHECK(CHECK_RESULT_ONCE, !announcement->is_done, "%s is announced again.", id);
    LIST_EACH (const struct announcement, other, &announcements) {
        if (other->key)
            SIM_CHECK(CHECK_KEYS, text_equal(other->key, attempt->key) == (other == announcement),
                      "%s is announced with %s, and %s was with %s.", id, attempt->key,
                      other->interrupt->id, other->key);
    }
    announcement->key = attempt->key;
}

static void on_rest(void)
{
    LIST_EACH (const struct announcement, announcement, &announcements) {
        const struct interrupt *interrupt = announcement->interrupt;
        if (!interrupt->is_open)
            continue;
        SIM_CHECK(CHECK_REST, !interrupt->deadline[0], "%s never expires.", interrupt->id);
        SIM_CHECK(CHECK_REST, announcement->is_done || !agents_have_webhook(),
                  "%s is never announced.", interrupt->id);
    }
}

static void on_end(void)
{
    list_free(&interrupts);
    list_free(&announcements);
    table_free(&victories);
}

const struct check check_answers = {on_record, on_verdict, on_rest, on_end, .attempt = on_attempt};
