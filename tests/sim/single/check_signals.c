/* What holds for a signal as a whole: who may send it, that it counts once, and what a stop does.
 */
#include "checks.h"
#include "ledger.h"

static struct account {
    const char *owner;
    bool exists;
    bool turn_is_open;
    bool is_closing;            /* with a summary, which a guard may want approved */
    bool stopped;               /* and nothing has been accepted since */
    size_t trace_count;         /* records of acceptance since the last verdict */
    bool starts_work;           /* those since then have queued messages or reopened a turn */
    struct table working_names; /* a set of the requests that have done so */
} account;

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    if (text_equal(type, "gateway.thread_created")) {
        account.exists = true;
        account.owner = record->request->signal->sender.user;
    } else if (text_equal(type, "gateway.signal_accepted") ||
               text_equal(type, "gateway.thread_described")) {
        account.trace_count += !sim_is(record->payload, "type", "timeout");
        account.stopped &= text_equal(type, "gateway.thread_described");
    } else if (text_equal(type, "gateway.messages_queued")) {
        account.starts_work = true;
    } else if (text_equal(type, "gateway.turn_resumed")) {
        account.starts_work = account.turn_is_open = true;
    } else if (text_equal(type, "gateway.turn_closing")) {
        account.is_closing = true;
    } else if (text_equal(type, "gateway.turn_ended")) {
        account.is_closing = false;
        account.turn_is_open = false;
    } else if (text_equal(type, "gateway.turn_started") ||
               text_equal(type, "gateway.model_started") ||
               text_equal(type, "gateway.call_started")) {
        bool is_summary = account.is_closing && text_equal(type, "gateway.model_started");
        SIM_CHECK(CHECK_SIGNALS, is_summary || !(account.stopped || account.is_closing),
                  "Work starts after an accepted stop.");
        account.turn_is_open = true;
    } else if (text_equal(type, "gateway.rested")) {
        SIM_CHECK(CHECK_SIGNALS, !account.stopped || !account.turn_is_open || account.is_closing,
                  "An accepted stop has left the turn open.");
    }
}

static void check_stop(const struct request *request, const struct verdict *verdict)
{
    bool accepted = verdict->kind == VERDICT_ACCEPTED;
    if (account.turn_is_open && !request->signal->run_id && !request->was_accepted)
        SIM_CHECK(CHECK_SIGNALS, accepted, "%s does not stop the open turn.", request->name);
    if (accepted) {
        account.stopped = true;
        sim_count("stop accepted");
    }
}

static void on_verdict(const struct request *request, const struct verdict *verdict)
{
    const struct signal *signal = request->signal;
    bool accepted = verdict->kind == VERDICT_ACCEPTED;
    bool allowed = !account.exists || signal->sender.is_operator ||
                   text_equal(account.owner, signal->sender.user);
    SIM_CHECK(CHECK_SIGNALS, allowed != text_equal(verdict->refusal.code, "forbidden"),
              "%s is judged as if another had sent it.", request->name);
    SIM_CHECK(CHECK_SIGNALS, account.trace_count == (size_t)accepted,
              "%s has the verdict %s and %zu records of acceptance.", request->name,
              verdict_name(verdict->kind), account.trace_count);
    if (request->was_accepted) {
        sim_count("request repeated after acceptance");
        SIM_CHECK(CHECK_SIGNALS, !signal->id || !accepted, "%s is accepted again.", request->name);
    }
    if (account.starts_work)
        SIM_CHECK(CHECK_SIGNALS, table_add(&account.working_names, request->name),
                  "%s starts work again.", request->name);
    if (signal->type == SIGNAL_STOP && allowed)
        check_stop(request, verdict);
    account.trace_count = 0;
    account.starts_work = false;
}

static void on_rest(void)
{
    LIST_EACH (const struct arrival, arrival, &ledger_state()->queue)
        SIM_CHECK(CHECK_REST, arrival->held || account.turn_is_open,
                  "The thread is idle with a message that waits for its turn.");
}

static void on_end(void)
{
    table_free(&account.working_names);
    account = (struct account){0};
}

const struct check check_signals = {on_record, on_verdict, on_rest, .end = on_end};
