/* Every interrupt surfaces at the root, where the first valid answer wins. That answer alone
 * reaches the thread that asked, and nothing runs there without it. */
#include "interrupt.h"
#include "kin.h"

struct ask {
    struct interrupt interrupt;
    const struct kin *asker;
    const char *shown_call_id; /* as clients are to see it, or NULL */
    const struct kin *branch;  /* the root's child that it has come through, or NULL */
    bool is_offered;           /* to clients */
    bool is_approved;
    const cJSON *edited; /* the call's arguments, if an approval has replaced them */
};

static struct list asks;
static struct table by_id;   /* a thread's id, and the id that the interrupt has there */
static struct table by_call; /* the latest */

static const char *key_in(const struct kin *kin, const char *id)
{
    return sim_format("%s/%s", kin->ledger->id, id);
}

static struct ask *find(const struct table *table, const struct kin *kin, const char *id)
{
    struct ask *ask = table_get(table, key_in(kin, id));
    SIM_CHECK(CHECK_FIRST_ANSWER, ask, "%s has never asked about %s.", kin->ledger->id, id);
    return ask;
}

static void raise_interrupt(const struct kin *kin, const struct journaled *record,
                            const cJSON *json)
{
    const char *call_id = json_get_string(json, "toolCallId");
    struct ask *ask = sim_allocate(sizeof *ask);
    *ask = (struct ask){interrupt_read(record, json), kin, call_id ? key_in(kin, call_id) : NULL,
                        .is_offered = !kin->parent};
    list_append(&asks, ask);
    table_put(&by_id, key_in(kin, ask->interrupt.id), ask);
    if (!ask->interrupt.call_id)
        return;
    const char *key = key_in(kin, ask->interrupt.call_id);
    const struct ask *former = table_get(&by_call, key);
    SIM_CHECK(CHECK_APPROVAL, !former || former->is_approved, "Its first approval was not given.");
    ask->edited = former ? former->edited : NULL;
    table_put(&by_call, key, ask);
}

/* Without a branch, all of them. */
static void withdraw(const struct kin *branch)
{
    LIST_EACH (struct ask, ask, &asks)
        ask->is_offered &= branch && ask->branch != branch;
}

static void offer(struct ask *ask, const struct kin *branch, const cJSON *interrupt)
{
    const char *id = json_get_string(interrupt, "id");
    SIM_CHECK(CHECK_FIRST_ANSWER,
              !ask->interrupt.winner && (!ask->branch || text_equal(id, ask->interrupt.id)),
              "%s is raised again.", ask->interrupt.id);
    SIM_CHECK(CHECK_APPROVAL,
              sim_is(interrupt, "subagentRunId", ask->asker->ledger->id) &&
                  sim_is(interrupt, "toolCallId", ask->shown_call_id),
              "%s does not say who asks, and about what.", id);
    ask->interrupt.id = id;
    ask->branch = branch;
    ask->is_offered = true;
}

static void relay(const struct kin *kin, const struct kin *child, const cJSON *report)
{
    if (!kin->parent)
        withdraw(child);
    JSON_EACH (json, json_get(report, "asks")) {
        const cJSON *interrupt = json_get(json, "interrupt");
        struct ask *ask = find(&by_id, child, json_get_string(json, "childInterruptId"));
        table_put(&by_id, key_in(kin, json_get_string(interrupt, "id")), ask);
        if (!kin->parent)
            offer(ask, child, interrupt);
    }
}

static void decide(struct ask *ask, const struct journaled *record, const cJSON *answer)
{
    SIM_CHECK(CHECK_FIRST_ANSWER, ask->is_offered, "%s is not open.", ask->interrupt.id);
    interrupt_decide(&ask->interrupt, record, answer);
    ask->is_offered = false;
}

static void close_ask(struct ask *ask, const struct journaled *record, const cJSON *answer)
{
    const struct kin *parent = ask->asker->parent;
    if (!interrupt_close(&ask->interrupt, record, answer)) {
        ask->is_offered &= parent != NULL;
        if (parent)
            sim_count("member's approval expired");
        return;
    }
    if (!parent)
        decide(ask, record, answer);
    const cJSON *winner = ask->interrupt.winner;
    SIM_CHECK(CHECK_FIRST_ANSWER, winner && interrupt_answers_equal(winner, answer),
              "This answer did not win at the root.");
    ask->is_approved = interrupt_approves(winner);
    const cJSON *edited = json_get(json_get(winner, "payload"), "editedArgs");
    ask->edited = edited ? edited : ask->edited;
    if (parent && parent->parent)
        sim_count("answer reached a grandchild");
    if (parent && ask->interrupt.needs_operator)
        sim_count("operator answered a member");
    if (parent && !ask->interrupt.call_id)
        sim_count("upstream member answered");
}

static void check_call(const struct kin *kin, const struct state *state, const char *call_id)
{
    const struct tool_call *call = transcript_find_call(&state->transcript, call_id);
    const struct agent_tool *tool = agent_find_tool(kin->agent, call->name);
    const struct ask *ask = table_get(&by_call, key_in(kin, call_id));
    SIM_CHECK(CHECK_APPROVAL, ask ? ask->is_approved : tool && !tool->needs_approval,
              "No one has approved %s of %s.", call_id, kin->ledger->id);
    SIM_CHECK(CHECK_APPROVAL,
              !ask || !ask->edited || text_equal(call->arguments.data, sim_print(ask->edited)),
              "%s may run only with %s.", call_id, sim_print(ask->edited));
    if (ask && kin->parent)
        sim_count("member's approved tool started");
}

static void end_turn(const struct kin *kin)
{
    LIST_EACH (struct ask, ask, &asks)
        ask->interrupt.is_open &= ask->asker != kin;
    if (!kin->parent)
        withdraw(NULL);
}

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    const cJSON *payload = record->payload, *answer = json_get(payload, "answer");
    const struct kin *kin = kin_of(record->ledger), *child = kin_child_of(record);
    const char *call_id = json_get_string(payload, "toolCallId");
    if (json_get(payload, "interrupt"))
        raise_interrupt(kin, record, json_get(payload, "interrupt"));
    JSON_EACH (interrupt, json_get(payload, "interrupts"))
        raise_interrupt(kin, record, interrupt);

    if (text_equal(type, "gateway.child_reported") && json_get(payload, "status")) {
        relay(kin, child, payload);
    } else if (text_equal(type, "gateway.child_ordered") && !kin->parent) {
        if (answer)
            decide(find(&by_id, kin, json_get_string(payload, "interruptId")), record, answer);
        else if (sim_is(payload, "order", "expire"))
            find(&by_id, kin, json_get_string(payload, "interruptId"))->is_offered = false;
        else
            withdraw(child);
    } else if (text_equal(type, "gateway.call_answered")) {
        close_ask(find(&by_call, kin, call_id), record, payload);
    } else if (text_equal(type, "gateway.interrupt_answered")) {
        close_ask(find(&by_id, kin, json_get_string(answer, "interruptId")), record, answer);
    } else if (text_equal(type, "gateway.child_started") && call_id) {
        check_call(kin, &kin->ledger->state, call_id);
    } else if (text_equal(type, "gateway.answer_accepted")) {
        const struct ask *ask =
            table_get(&by_call, key_in(kin, kin->ledger->state.turn.withheld->id));
        SIM_CHECK(CHECK_APPROVAL, !ask || ask->is_approved, "No one has approved this answer.");
    } else if (text_equal(type, "gateway.turn_ended") || text_equal(type, "gateway.turn_closing")) {
        end_turn(kin);
    }
}

static void on_attempt(const struct fake_attempt *attempt)
{
    if (attempt->call_id)
        check_call(kin_of(attempt->ledger), attempt->state, attempt->call_id);
}

static void on_verdict(const struct request *request, const struct verdict *verdict)
{
    LIST_EACH (const struct ask, ask, &asks) {
        if (ask->is_offered)
            interrupt_check_unanswered(&ask->interrupt, request, verdict);
    }
}

static void on_rest(void)
{
    LIST_EACH (const struct ask, ask, &asks) {
        const struct interrupt *interrupt = &ask->interrupt;
        SIM_CHECK(CHECK_REST, interrupt->is_open == ask->is_offered,
                  "%s and the root differ on whether %s is open.", ask->asker->ledger->id,
                  interrupt->id);
        SIM_CHECK(CHECK_REST, !interrupt->is_open || !interrupt->deadline[0], "%s never expires.",
                  interrupt->id);
    }
}

static void on_end(void)
{
    list_free(&asks);
    table_free(&by_id);
    table_free(&by_call);
}

const struct check check_approvals = {on_record, on_verdict, on_rest, on_end,
                                      .attempt = on_attempt};
