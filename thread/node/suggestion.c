#include "node/suggestion.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "node/file/attaching.h"
#include "node/gate.h"
#include "node/holder/driver.h"

struct suggestion {
    uv_timer_t timer;
    struct node *node;
    struct signal *signal;
    struct thread_request_listener listener;
    struct gate gate;
    struct attaching *attaching;
    struct error refusal; /* the gate's, if it has a code */
    bool left;
    bool arrived;

    struct agent agent; /* borrows what a suggestion may use of the configured one */
    struct list agents;
    char token[RANDOM_TOKEN_BYTES];
    struct state state;
    struct driver *driver;

    /* The core runs ahead by a whole batch, and a listener needs the state at each entry. */
    struct state shown;
    struct thread_place place;
    struct view_cache *cache;
};

static void show(struct suggestion *suggestion, const struct entry *entry)
{
    const struct thread_request_listener *listener = &suggestion->listener;
    struct thread_reading reading = {&suggestion->shown, &suggestion->place,
                                     .cache = suggestion->cache};
    struct verdict verdict;
    state_apply(&suggestion->shown, entry);
    view_cache_clear(suggestion->cache);
    if (suggestion->arrived) {
        listener->entry(listener->context, &reading, entry);
    } else if (entry->kind == ENTRY_VERDICT &&
               verdict_read(&verdict, entry->json, suggestion->token)) {
        suggestion->arrived = true;
        listener->arrived(listener->context, &reading, suggestion->signal, &verdict);
        verdict_free(&verdict);
    }
}

static void end(struct suggestion *suggestion)
{
    driver_free(suggestion->driver);
    state_free(&suggestion->state);
    state_free(&suggestion->shown);
    view_cache_free(suggestion->cache);
    signal_free(suggestion->signal);
    list_free(&suggestion->agents);
    timer_close(&suggestion->timer);
}

static void on_timer(uv_timer_t *timer)
{
    struct suggestion *suggestion = timer->data;
    if (!suggestion->left && suggestion->refusal.code[0])
        suggestion->listener.failed(suggestion->listener.context, &suggestion->refusal);
    int64_t wait_ms = suggestion->left ? 0 : driver_catch_up(suggestion->driver);
    struct buffer lines = {0};
    batch_take(driver_batch(suggestion->driver), &lines);
    struct entry entry;
    for (const char *cursor = buffer_string(&lines);
         !suggestion->left && entry_parse(&entry, &cursor); json_free(entry.json))
        show(suggestion, &entry);
    buffer_free(&lines);

    if (suggestion->left) {
        end(suggestion);
        return;
    }
    driver_start_effects(suggestion->driver, suggestion->state.offset);
    if (wait_ms != INT64_MAX)
        uv_timer_start(timer, on_timer, wait_ms > 0 ? (uint64_t)wait_ms : 0, 0);
}

static void on_change(void *context)
{
    struct suggestion *suggestion = context;
    uv_timer_start(&suggestion->timer, on_timer, 0, 0);
}

static void begin(void *context, const struct error *refusal)
{
    struct suggestion *suggestion = context;
    if (refusal)
        suggestion->refusal = *refusal;
    else
        driver_step(suggestion->driver, (struct input){INPUT_SIGNAL, .ticket = suggestion->token,
                                                       .signal = suggestion->signal});
    on_change(suggestion);
}

static void on_attached(void *context, struct signal *signal, const struct error *error)
{
    struct suggestion *suggestion = context;
    if (signal) {
        signal_free(suggestion->signal);
        suggestion->signal = signal;
        suggestion->agent.forced_tool = signal_forced_tool(signal);
    }
    begin(suggestion, error);
}

static void on_gate(void *context, const struct error *refusal)
{
    struct suggestion *suggestion = context;
    if (!refusal && (suggestion->attaching = attaching_plan(suggestion->signal, NULL, NULL)))
        attaching_start(suggestion->attaching, suggestion->node, on_attached, suggestion);
    else
        begin(suggestion, refusal);
}

struct suggestion *suggestion_start(struct node *node, const struct agent *agent,
                                    struct signal *signal, struct thread_request_listener listener)
{
    struct suggestion *suggestion = memory_allocate(sizeof *suggestion);
    timer_open(&suggestion->timer, node->loop, suggestion);
    suggestion->node = node;
    suggestion->signal = signal;
    suggestion->listener = listener;
    suggestion->cache = view_cache_create();
    /* A composite needs the store, so the member that it would ask first stands in for it. */
    char *name = agent->name;
    while (agent->plan)
        agent = agent_find(node->settings.agents, agent->plan->members.items[0]);
    suggestion->agent = (struct agent){name,
                                       .instructions = agent->instructions,
                                       .steps_max = 1,
                                       .model = agent->model,
                                       .forced_tool = signal_forced_tool(signal),
                                       .guard = agent->guard,
                                       .guards_answer = agent->guards_answer,
                                       .is_fleeting = true,
                                       .upstream = agent->upstream,
                                       .upstream_repeats = agent->upstream_repeats,
                                       .upstream_resumes = agent->upstream_resumes};
    list_append(&suggestion->agents, &suggestion->agent);

    random_token(suggestion->token);
    /* No one has checked whose thread the request names, and an upstream agent may remember it. */
    struct core_settings settings = {suggestion->token, suggestion->token,
                                     .agents = &suggestion->agents};
    suggestion->driver =
        driver_create(node, &suggestion->state, (struct position){0}, settings,
                      (struct driver_listener){on_change, on_change, .context = suggestion});
    gate_ask(&suggestion->gate, node, &signal->sender,
             (struct account){signal->sender.user, signal->sender.tenant}, true, on_gate,
             suggestion);
    return suggestion;
}

void suggestion_leave(struct suggestion *suggestion)
{
    suggestion->left = true;
    gate_leave(&suggestion->gate);
    attaching_free(suggestion->attaching);
    driver_abandon(suggestion->driver);
    on_change(suggestion);
}
