/* The list of threads as CopilotKit reads it, and what can be done to a row. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/feedback/ratings.h"
#include "core/state/metadata.h"
#include "gateway/routes/handlers.h"

enum {
    PAGE_LENGTH_DEFAULT = 100,
    PAGE_LENGTH_MAX = 1000,
};

static bool parse_status(const struct request *request, struct filter *filter, struct error *error)
{
    static const char *const names[] = {[FILTER_WAITING] = "waiting",
                                        [FILTER_RUNNING] = "running",
                                        [FILTER_IDLE] = "idle",
                                        [FILTER_FAILED] = "failed"};
    while (filter->status < COUNT_OF(names) &&
           !text_equal(input_query(request, "status"), names[filter->status]))
        filter->status++;
    if (filter->status == COUNT_OF(names))
        return error_set(error, "invalid_request",
                         "status: must be waiting, running, idle or failed");
    filter->includes_archived = filter->status == FILTER_WAITING;
    if (!input_query_boolean(request, "includeArchived", &filter->includes_archived, error) ||
        !input_query_boolean(request, "includeSidebars", &filter->includes_sidebars, error))
        return false;
    filter->includes_sidebars |= filter->status == FILTER_WAITING;
    return filter->includes_archived || filter->status != FILTER_WAITING ||
           error_set(error, "invalid_request",
                     "includeArchived: cannot be false with status=waiting, as no approval is "
                     "hidden");
}

static bool parse_feedback(const struct request *request, struct filter *filter,
                           struct error *error)
{
    static const char *const names[] = {RATING_POSITIVE, RATING_NEGATIVE, "any", NULL};
    filter->feedback = input_query(request, "feedback");
    return !filter->feedback || text_is_among(filter->feedback, names) ||
           error_set(error, "invalid_request", "feedback: must be positive, negative or any");
}

/* An empty box for searching finds everything. */
static bool parse_words(const struct request *request, struct filter *filter, struct error *error)
{
    const char *text = input_query(request, "q");
    return !text || !text[strspn(text, " \t\r\n")] || filter_set_words(filter, text) ||
           error_set(error, "invalid_request", "q: must have a word, and punctuation is not one");
}

static bool parse_filter(const struct request *request, struct filter *filter, struct error *error)
{
    filter->scope =
        (struct scope){input_query(request, "owner"), input_query(request, "tenant"), false};
    filter->agent = input_query(request, "agentId");
    filter->parent_id = input_query(request, "parentId");
    if (cJSON_GetArraySize(filter->metadata) > METADATA_MEMBERS_MAX)
        return error_set(error, "invalid_request", "metadata: a thread has at most %d members",
                         METADATA_MEMBERS_MAX);
    return input_check_filled(request, "owner", error) &&
           input_check_filled(request, "tenant", error) &&
           input_check_filled(request, "agentId", error) &&
           scope_narrow(&filter->scope, request->sender, error) &&
           parse_status(request, filter, error) && parse_feedback(request, filter, error) &&
           parse_words(request, filter, error);
}

static bool parse_page(const struct request *request, struct catalog_query *query,
                       struct error *error)
{
    query->cursor = input_query(request, "cursor");
    if (query->cursor && !catalog_cursor_is_valid(query->cursor))
        return error_set(error, "invalid_request", "cursor: must be the nextCursor of a page");
    int64_t limit = PAGE_LENGTH_DEFAULT;
    if (!input_query_integer(request, "limit", 1, &limit, error))
        return false;
    query->limit = limit > PAGE_LENGTH_MAX ? PAGE_LENGTH_MAX : (size_t)limit;
    return true;
}

void handle_list(struct request *request)
{
    struct error error;
    cJSON *metadata = input_query_group(request, "metadata.");
    struct catalog_query query = {.filter.metadata = metadata};
    if (!parse_filter(request, &query.filter, &error) || !parse_page(request, &query, &error))
        request_fail(request, &error);
    else if (request_require_store(request))
        request_await(request, operation_list_threads(request->routes->node, &query,
                                                      request_responder(request)));
    list_free_all(&query.filter.words);
    json_free(metadata);
}

static void send_row(struct request *request, const struct thread_reading *reading)
{
    struct error error;
    if (reading->state->offset) {
        request_respond(request, 200, state_row(reading->state, request->thread_id));
    } else {
        error_set(&error, "unknown_thread", "there is no such thread");
        request_fail(request, &error);
    }
}

void handle_row(struct request *request)
{
    static const struct request_steps steps = {.seen = send_row};
    request_open_thread(request, NULL, NULL, &steps);
}

static void on_described(struct request *request, const struct thread_reading *reading,
                         const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    (void)verdict;
    request_respond(request, 200, state_row(reading->state, request->thread_id));
}

static void describe(struct request *request, bool archives)
{
    static const struct request_steps steps = {.judged = on_described};
    struct error error;
    /* CopilotKit names the thread's agent in each of these, which its id makes needless. */
    cJSON *body = input_parse_options(
        request, archives ? "agentId" : "name, archived, metadata, agentId", &error);
    if (body && archives)
        json_set_boolean(body, "archived", true);
    struct signal *signal = body ? signal_parse_description(body, &error) : NULL;
    if (signal)
        request_open_thread(request, signal, NULL, &steps);
    else
        request_fail(request, &error);
}

void handle_describe(struct request *request)
{
    describe(request, false);
}

void handle_archive(struct request *request)
{
    describe(request, true);
}
