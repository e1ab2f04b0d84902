#include "gateway/config/agent/upstream.h"

#include "effect/upstream/stopper.h"
#include "gateway/config/agent/forward.h"
#include "gateway/config/agent/hooks.h"
#include "gateway/config/parse/values.h"

struct draft {
    struct upstream_settings settings;
    struct retry_policy retry;
    struct agent_hook stop;
    struct agent_hook delete_hook;
    enum renewal renewal;
};

static const struct setting_choice renewal_choices[] = {
    {"auto", RENEWAL_AUTO},
    {"always", RENEWAL_ALWAYS},
    {"never", RENEWAL_NEVER},
    {0},
};

#define DRAFT(field) offsetof(struct draft, field)

static const struct setting keys[] = {
    {"url", &config_url, DRAFT(settings.url), .required = true,
     .help = "Where the agent takes AG-UI runs."},
    {"headers", &config_headers, DRAFT(settings.headers), .help = "More request headers."},
    CONFIG_FORWARD_ROW(DRAFT(settings.forwarding)),
    {"idleTimeout", &config_period, DRAFT(settings.idle_timeout_ms),
     SETTING_BUILT_IN(UPSTREAM_IDLE_TIMEOUT_MS_DEFAULT),
     .help = "The longest silence before an attempt fails."},
    {"retry", &config_repeats, DRAFT(retry),
     .help = "Permits [repeats](upstream.md#when-a-run-fails) of a run that may have reached the "
             "agent, and sets their [policy](#retries). `{}` takes the defaults."},
    {"renewThread", SETTING_TYPE(.choices = renewal_choices), DRAFT(renewal), .preset = "auto",
     .help = "When the agent gets a [new `threadId`](frameworks.md#an-agents-own-memory), so that "
             "it starts again from `messages`."},
    {"resume", &config_boolean, DRAFT(settings.resumes), .preset = "false",
     .help = "The agent [resumes](upstream.md#resuming) a run from a `Last-Event-ID`. A relay is "
             "resumed without this setting."},
    {"stop", &config_hook, DRAFT(stop),
     .help = "A [hook](#hooks) that [stops a run](upstream.md#stopping) which outlives its "
             "connection."},
    {"delete", &config_delete_hook, DRAFT(delete_hook),
     .help = "A [hook](#hooks) that is [told](#the-delete-hook) of each thread that is deleted or "
             "expires, so that the agent can forget it."},
    {0},
};

bool config_set_upstream(struct agent *agent, const struct upstream_settings *settings,
                         struct error *error)
{
    agent->upstream = upstream_create(settings, error);
    if (!agent->upstream)
        return false;
    agent->upstream_resumes = settings->resumes;
    agent->relay_stop =
        (struct agent_hook){upstream_stopper_create(agent->upstream), RETRY_POLICY_DEFAULT};
    if (!agent->upstream_stop.tool && upstream_has_stop_route(agent->upstream))
        agent->upstream_stop =
            (struct agent_hook){upstream_stopper_create(agent->upstream), RETRY_POLICY_DEFAULT};
    return true;
}

void config_free_upstream(struct agent *agent)
{
    tool_free(agent->upstream_stop.tool);
    tool_free(agent->relay_stop.tool);
    tool_free(agent->delete_hook.tool);
    upstream_free(agent->upstream);
}

static bool read_upstream(const struct config_node *node, void *field, struct error *error)
{
    if (node->kind == CONFIG_SCALAR)
        return config_node_fail(node, error, "must be a mapping, as in {url: \"http://...\"}");
    struct agent *agent = field;
    struct draft draft = {0};
    bool valid = setting_read(node, keys, &draft, error);
    agent->upstream_stop = draft.stop;
    valid = valid &&
            (config_set_upstream(agent, &draft.settings, error) || config_node_blame(node, error));
    agent->upstream_renewal = draft.renewal;
    agent->model.retry = draft.retry;
    agent->delete_hook = draft.delete_hook;
    agent->upstream_repeats = config_node_member(node, "retry") != NULL;
    json_free((cJSON *)draft.settings.headers);
    forwarding_free(&draft.settings.forwarding);
    return valid;
}

const struct setting_type config_upstream = {
    .name = "upstream", .keys = keys, .read = read_upstream};
