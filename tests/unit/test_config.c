#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/agent/agent.h"
#include "effect/tool/tool.h"
#include "gateway/config/config.h"

#define FLAGS(...) ((char *[]){"agui-gateway", __VA_ARGS__, NULL})

/* Beginnings of files. AGENT, UPSTREAM and MODEL end on line 4, and the others on line 6. */
#define SCRIPT "{api: script, rules: [{text: hi}]}"
#define AGENT "agents:\n a:\n  model: " SCRIPT "\n  "
#define MODEL "agents:\n a:\n  model:\n   "
#define OPENAI MODEL "api: openai-chat\n   name: m\n   "
#define RULES MODEL "api: script\n   rules:\n   - "
#define UPSTREAM "agents:\n a:\n  upstream: {url: 'http://127.0.0.1:1'}\n  "
#define TOOL AGENT "tools:\n   t:\n    "

static char path[] = "/tmp/test_config.XXXXXX";

static int create_file(void **unused __attribute__((unused)))
{
    return close(mkstemp(path));
}

static int remove_file(void **unused __attribute__((unused)))
{
    return unlink(path);
}

/* Returns the flags that load it. */
static char **file_with(const char *yaml)
{
    static char *arguments[] = {"agui-gateway", "--config", path, NULL};
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs(yaml, file);
    assert_int_equal(fclose(file), 0);
    return arguments;
}

static bool try_load(struct config *config, char **arguments, struct error *error)
{
    int count = 0;
    while (arguments[count])
        count++;
    return config_load(config, count, arguments, error);
}

static struct config load(char **arguments)
{
    struct config config;
    struct error error;
    if (!try_load(&config, arguments, &error))
        fail_msg("%s", error.message);
    return config;
}

/* The secret in every test is hunter2. */
static void expect_error(char **arguments, const char *message)
{
    struct config config;
    struct error error;
    if (try_load(&config, arguments, &error))
        fail_msg("expected %s, got no error", message);
    assert_string_equal(error.code, "invalid_configuration");
    if (!strstr(error.message, message) || strstr(error.message, "hunter2"))
        fail_msg("expected %s, got %s", message, error.message);
    config_free(&config);
}

static void on_result(void *text, const struct tool_result *result)
{
    buffer_append_string(text, result->text);
}

static void expect_result(const struct agent_tool *tool, const char *expected)
{
    uv_loop_t loop;
    struct buffer text = {0};
    assert_int_equal(uv_loop_init(&loop), 0);
    tool_start(tool->tool, &loop, NULL, &(struct tool_request){.arguments = "{}"}, on_result,
               &text);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_string_equal(buffer_string(&text), expected);
    buffer_free(&text);
}

TEST(the_demo_has_the_defaults)
{
    struct config config = load(FLAGS("--demo"));
    assert_int_equal(config.action, CONFIG_SERVE);
    assert_true(config.demo);
    assert_string_equal(config.listen_host, "127.0.0.1");
    assert_int_equal(config.listen_port, 9081);
    assert_null(config.redis_url);
    assert_string_equal(config.data_directory, "./agui-gateway-data");
    assert_null(config.static_directory);
    assert_false(config.has_cors);
    assert_int_equal(config.heartbeat_ms, 15000);
    assert_int_equal(config.events_retention_ms, 600000);

    const struct agent *agent = agent_find(&config.agents, "default");
    assert_string_equal(agent->model.api, "script");
    assert_int_equal(agent->steps_max, AGENT_STEPS_MAX_DEFAULT);
    assert_int_equal(agent->repairs_max, 2);
    const struct retry_policy *retry = &agent->model.retry, expected = RETRY_POLICY_DEFAULT;
    assert_int_equal(retry->attempts_max, 3);
    assert_int_equal(retry->initial_interval_ms, expected.initial_interval_ms);
    assert_true(retry->exponentiation_factor == expected.exponentiation_factor);
    assert_int_equal(retry->interval_max_ms, expected.interval_max_ms);
    assert_int_equal(retry->duration_max_ms, expected.duration_max_ms);
    assert_true(agent_find_tool(agent, "cancelOrder")->needs_approval);
    assert_false(agent_find_tool(agent, "getOrder")->needs_approval);
    config_free(&config);
}

TEST(help_and_version_read_nothing)
{
    struct config config = load(FLAGS("--config", "absent.yaml", "--help"));
    assert_int_equal(config.action, CONFIG_HELP);
    config_free(&config);
    config = load(FLAGS("--version"));
    assert_int_equal(config.action, CONFIG_VERSION);
    config_free(&config);
}

TEST(flags_override_the_file)
{
    unsetenv("NONE");
    file_with(AGENT "\nlisten: a:1\nredis: ${NONE}\ndata: kept");
    struct config config = load(FLAGS("--listen=b:2", "--listen", "[::1]:0", "--check", "--config",
                                      path, "--redis", "redis://h/1"));
    assert_int_equal(config.action, CONFIG_CHECK);
    assert_string_equal(config.listen_host, "::1");
    assert_int_equal(config.listen_port, 0);
    assert_string_equal(config.redis_url, "redis://h/1");
    assert_string_equal(config.data_directory, "kept");
    config_free(&config);
}

TEST(bad_flags_are_named)
{
    expect_error((char *[]){"agui-gateway", NULL},
                 "try --demo, give --upstream URL or --config FILE");
    expect_error(FLAGS("--demo", "--config", "x"), "not both");
    expect_error(FLAGS("--demo", "--upstream", "http://h"), "give --demo or --upstream, not both");
    expect_error(FLAGS("--upstream", "u:hunter2@h:8000"), "--upstream: url: must start with http");
    expect_error(FLAGS("--upstream", ""), "--upstream: url: ");
    expect_error(FLAGS("--demo", "--static", ""), "--static: cannot open the folder");
    expect_error(FLAGS("--demo", "--key=hunter2"), "--key: unknown flag");
    expect_error(FLAGS("-xy"), "-xy: unknown flag");
    expect_error(FLAGS("--demo=1"), "--demo: takes no value");
    expect_error(FLAGS("--demo", "--listen"), "--listen: needs a value");
    expect_error(FLAGS("--demo", "redis://:hunter2@h"), "argument 2 is not a flag");
    expect_error(FLAGS("--demo", "--redis", "http://:hunter2@h"), "--redis: the Redis URL");
    expect_error(FLAGS("--demo", "--data", ""), "--data: must not be empty");
    expect_error(FLAGS("--config", "absent.yaml"), "cannot read absent.yaml: No such file");
    expect_error(FLAGS("--config", "."), "cannot read .: Is a directory");

    char *addresses[] = {"",      "9081",  ":1",   "h:",     "h:65536", "h:-1",
                         "::1:1", "[::1]", "[]:1", "[::1:1", "h:1x",    "http://h:1"};
    for (size_t index = 0; index < sizeof addresses / sizeof *addresses; index++)
        expect_error(FLAGS("--demo", "--listen", addresses[index]), "--listen: must be HOST:PORT");
}

TEST(every_key_reaches_its_field)
{
    struct config config = load(file_with(
        OPENAI "url: http://127.0.0.1:1/v1\n   key: 123\n   headers: {X-Version: 2}\n"
               "   options: {temperature: 0.2}\n   idleTimeout: 1m\n   sendReasoning: true\n"
               "   retry: {maxAttempts: '4', initialInterval: 250ms, exponentiationFactor: 1.5,\n"
               "           maxInterval: 5s, maxDuration: 2h}\n"
               "  description: d\n  instructions: i\n  maxSteps: 7\n  whenBusy: queue\n"
               "  tools:\n   t: {url: 'http://127.0.0.1:1/{id}', method: PUT, headers: {A: b},\n"
               "       timeout: 1s, description: e, retry: {initialInterval: 1h}}\n"
               "heartbeat: 2s\nretention: {events: 30d}\n"));
    assert_int_equal(config.heartbeat_ms, 2000);
    assert_int_equal(config.events_retention_ms, 2592000000);

    const struct agent *agent = agent_find(&config.agents, "a");
    assert_string_equal(agent->description, "d");
    assert_string_equal(agent->instructions, "i");
    assert_string_equal(agent->model.api, "openai-chat");
    assert_string_equal(agent->model.name, "m");
    assert_int_equal(agent->steps_max, 7);
    assert_int_equal(agent->model.retry.attempts_max, 4);
    assert_int_equal(agent->model.retry.initial_interval_ms, 250);
    assert_true(agent->model.retry.exponentiation_factor == 1.5);
    assert_int_equal(agent->model.retry.interval_max_ms, 5000);
    assert_int_equal(agent->model.retry.duration_max_ms, 7200000);

    const struct agent_tool *tool = agent_find_tool(agent, "t");
    assert_string_equal(tool->description, "e");
    assert_string_equal(json_get_string(tool->parameters, "type"), "object");
    assert_int_equal(tool->retry.attempts_max, 3);
    assert_int_equal(tool->retry.interval_max_ms, 3600000);
    config_free(&config);
}

TEST(a_fixed_result_is_its_string_or_compact_json)
{
    struct config config = load(file_with(
        TOOL "result: 'say \"a\"'\n   u: {result: {a: [1.50, x]}}\n   v: {result: null}"));
    const struct agent *agent = agent_find(&config.agents, "a");
    expect_result(agent_find_tool(agent, "t"), "say \"a\"");
    expect_result(agent_find_tool(agent, "u"), "{\"a\":[1.50,\"x\"]}");
    expect_result(agent_find_tool(agent, "v"), "null");
    config_free(&config);
}

TEST(the_openai_example_needs_only_its_key)
{
    unsetenv("OPENAI_API_KEY");
    unsetenv("OPENAI_BASE_URL");
    unsetenv("OPENAI_MODEL");
    unsetenv("ORDERS_URL");
    expect_error(FLAGS("--config", "examples/openai.yaml"), "OPENAI_API_KEY is not set");
    setenv("OPENAI_API_KEY", "hunter2", 1);
    struct config config = load(FLAGS("--config", "examples/openai.yaml"));
    assert_string_equal(agent_find(&config.agents, "default")->model.name, "gpt-5-mini");
    config_free(&config);
}

TEST(an_upstream_repeats_only_if_retry_is_given)
{
    struct config config = load(
        file_with(UPSTREAM "description: d\n"
                           " b: {upstream: {url: 'http://127.0.0.1:1', retry: {}}}\n"
                           " c: {upstream: {url: 'http://127.0.0.1:1', retry: {maxAttempts: 5},\n"
                           "                headers: {A: b}, idleTimeout: 1s}}"));
    const struct agent *agent = agent_find(&config.agents, "a");
    assert_non_null(agent->upstream);
    assert_null(agent->model.client);
    assert_false(agent->upstream_repeats);
    assert_int_equal(agent->model.retry.attempts_max, 3);

    assert_true(agent_find(&config.agents, "b")->upstream_repeats);
    assert_true(agent_find(&config.agents, "c")->upstream_repeats);
    assert_int_equal(agent_find(&config.agents, "c")->model.retry.attempts_max, 5);
    config_free(&config);
}

static void expect_default_upstream(char **arguments, size_t agent_count)
{
    struct config config = load(arguments);
    const struct agent *agent = agent_find(&config.agents, "default");
    assert_non_null(agent->upstream);
    assert_null(agent->model.client);
    assert_false(agent->upstream_repeats);
    assert_int_equal(agent->model.retry.attempts_max, 3);
    assert_int_equal(config.agents.count, agent_count);
    config_free(&config);
}

TEST(the_upstream_flag_makes_or_replaces_the_default_agent)
{
    expect_default_upstream(FLAGS("--upstream", "http://127.0.0.1:1"), 1);

    char **both = FLAGS("--upstream", "http://127.0.0.1:1", "--config", path);
    unsetenv("NONE");
    file_with("heartbeat: 1s");
    expect_default_upstream(both, 1);
    file_with(AGENT);
    expect_default_upstream(both, 2);
    file_with("agents: {default: {instructions: '${NONE}', model: " SCRIPT "}}");
    expect_default_upstream(both, 1);
    file_with("agents: {default: {upstream: {url: 'http://127.0.0.1:2', retry: {}}}}");
    expect_default_upstream(both, 1);
}

TEST(the_upstream_example_needs_only_its_key)
{
    unsetenv("AGENT_KEY");
    unsetenv("AGENT_URL");
    unsetenv("APP_ORIGIN");
    expect_error(FLAGS("--config", "examples/upstream.yaml"), "AGENT_KEY is not set");
    setenv("AGENT_KEY", "hunter2", 1);
    struct config config = load(FLAGS("--config", "examples/upstream.yaml"));
    assert_non_null(agent_find(&config.agents, "default")->upstream);
    assert_true(config.has_cors);
    assert_string_equal(list_at(&config.cors_origins, 0), "http://localhost:5173");
    config_free(&config);
}

static const char *const mistakes[][2] = {
    {"", ":1: needs the key \"agents\""},
    {"hunter2", ":1: must be a mapping"},
    {"agents:", ":1: agents: needs at least one agent"},
    {"\nagent: {}", ":2: agent: unknown key; the nearest is \"agents\" (known here: listen, "},
    {"heartbeat: 15", ":1: heartbeat: must be a whole number and a unit"},
    {"heartbeat: -1s", "must be a whole number and a unit"},
    {"heartbeat: 0", "must be longer than 0"},
    {"heartbeat: 99999999999999999999d", "must be at most 3650d"},
    {"lease: 999ms", ":1: lease: must be at least 1s"},
    {"lease: 61s", ":1: lease: must be at most 1m"},
    {"redis:", ":1: redis: has no value"},
    {"redis: redis://:hunter2@h:x", ":1: redis: the Redis URL"},
    {"agents: {a/b: {}}", "agents.a/b: a name must be"},
    {"agents:\n a: {}", ":2: agents.a: needs the key \"model\" or \"upstream\""},
    {"agents:\n a: {upstrem: {}}", "the nearest is \"upstream\""},
    {UPSTREAM "model: " SCRIPT, ":2: agents.a: takes either \"model\" or \"upstream\", not both"},
    {UPSTREAM "instructions: i", ":4: agents.a.instructions: cannot go with \"upstream\": that"},
    {UPSTREAM "tools: {}", ":4: agents.a.tools: cannot go with \"upstream\": that agent runs"},
    {UPSTREAM "maxSteps: 1", ":4: agents.a.maxSteps: cannot go with \"upstream\""},
    {"agents: {a: {upstream: }}", "agents.a.upstream: needs the key \"url\""},
    {"agents: {a: {upstream: 'http://h'}}", "agents.a.upstream: must be a mapping, as in {url"},
    {"agents: {a: {upstream: {\nurl: 'ftp://u:hunter2@h'}}}", ":2: agents.a.upstream.url: must"},
    {"agents: {a: {upstream: {url: 'http://h', retry: }}}", "upstream.retry: has no value"},
    {"agents: {a: {upstream: {url: 'http://h', idleTimeout: 0}}}", "must be longer than 0"},
    {"agents: {a: {upstream: {url: 'http://h', headers: {A: \"hunter2\\n\"}}}}", "m.headers"},
    {"cors:", ":1: cors: needs the key \"origins\""},
    {"cors: {origins: 'https://a'}", "cors.origins: must be a list"},
    {"cors: {origins: '*'}", "cors.origins: must not have a *: requests carry"},
    {"cors:\n origins:\n - https://a\n - '*'", ":4: cors.origins[1]: must not have a *"},
    {"static: absent", ":1: static: cannot open the folder: No such file"},
    {AGENT "maxSteps: 0", ":4: agents.a.maxSteps: must be a whole number from 1"},
    {AGENT "whenBusy: wait", ":4: agents.a.whenBusy: must be queue, reject, interrupt or steer"},
    {AGENT "instructions: [a]", ":4: agents.a.instructions: must be a string"},
    {AGENT "max_steps: 1", "the nearest is \"maxSteps\""},
    {MODEL "api: other",
     ":4: agents.a.model.api: must be one of openai-chat, openai-responses, anthropic, script"},
    {MODEL "apl: script", ":4: agents.a.model.apl: unknown key; the nearest is \"api\""},
    {MODEL "{api: script, key:hunter2}", "agents.a.model.key...: unknown key"},
    {OPENAI "", ":3: agents.a.model: needs the key \"url\""},
    {OPENAI "apiKey: hunter2", ":6: agents.a.model.apiKey: unknown key; the nearest is \"key\""},
    {OPENAI "baseUrl: x", "the nearest is \"url\""},
    {OPENAI "url: ftp://u:hunter2@h", ":6: agents.a.model.url: "},
    {OPENAI "url: http://h\n   key: \"hunter2\\n\"", ":7: agents.a.model.key: must not hold"},
    {OPENAI "retry: {exponentiationFactor: nan}", "must be a number from 1 to 1000"},
    {MODEL "{api: script, rules: []}", "rules: needs at least one rule"},
    {RULES "text: a\n     when:\n      message: (", ":8: agents.a.model.rules[0].when.message: is"},
    {RULES "{text: a, when: {}}", "when: needs message, tool or result"},
    {RULES "{text: a, when: {message: a, tool: b}}", "when: takes either message, or tool"},
    {RULES "text: It is $5", ":6: agents.a.model.rules[0].text: $5 is not a group"},
    {RULES "when: {tool: a}", ":6: agents.a.model.rules[0].text: is required"},
    {RULES "toolCalls: [{arguments: {}}]", "toolCalls[0]: needs the key \"name\""},
    {TOOL "description: d", ":5: agents.a.tools.t: needs exactly one of url, result"},
    {TOOL "{url: 'http://h', result: 1}", "needs exactly one of url, result"},
    {TOOL "uri: http://h", ":6: agents.a.tools.t.uri: unknown key; the nearest is \"url\""},
    {TOOL "url: http://h\n    method: HEAD", ":7: agents.a.tools.t.method: must be GET"},
    {TOOL "{url: 'http://h', headers: {Authorization:Bearer hunter2}}", "has no value"},
    {TOOL "result: 1\n    needsApproval:", ":7: agents.a.tools.t.needsApproval: must be true or"},
    {TOOL "result: 1\n    parameters: {type: text}", ":7: agents.a.tools.t.parameters: "},
};

TEST(each_mistake_names_its_line_and_key)
{
    for (size_t index = 0; index < sizeof mistakes / sizeof *mistakes; index++)
        expect_error(file_with(mistakes[index][0]), mistakes[index][1]);
    expect_error(file_with("x: 1"), path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_demo_has_the_defaults),
        cmocka_unit_test(help_and_version_read_nothing),
        cmocka_unit_test(flags_override_the_file),
        cmocka_unit_test(bad_flags_are_named),
        cmocka_unit_test(every_key_reaches_its_field),
        cmocka_unit_test(a_fixed_result_is_its_string_or_compact_json),
        cmocka_unit_test(the_openai_example_needs_only_its_key),
        cmocka_unit_test(an_upstream_repeats_only_if_retry_is_given),
        cmocka_unit_test(the_upstream_flag_makes_or_replaces_the_default_agent),
        cmocka_unit_test(the_upstream_example_needs_only_its_key),
        cmocka_unit_test(each_mistake_names_its_line_and_key),
    };
    return cmocka_run_group_tests(tests, create_file, remove_file);
}
