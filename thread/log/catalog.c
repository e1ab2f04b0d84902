#include "log/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "log/keys.h"

/* A member of a set is `<updatedAt>_<epoch> <row>`. The part before the space is its cursor. */
enum {
    CURSOR_LENGTH = 45,
    ROWS_PER_PARTITION = 8, /* in one round */
    ROUNDS_MAX = 32,        /* bounds the search for rows that a filter seldom lets through */
};

struct catalog_request {
    struct shards *shards;
    char *agent;
    char *owner;
    bool includes_archived;
    bool only_waiting;
    size_t limit;
    catalog_answered *answered;
    void *context;

    cJSON *rows;
    size_t row_count;
    char cursor[CURSOR_LENGTH + 1]; /* all that is later has been dealt with; empty at the start */
    int round_count;

    size_t unanswered_count;
    bool failed;
    struct list members;
    const char *horizon; /* one of them: some partition may have unseen rows earlier than this */
};

bool catalog_cursor_is_valid(const char *cursor)
{
    return strlen(cursor) == CURSOR_LENGTH &&
           strspn(cursor, "0123456789abcdefghijklmnopqrstuvwxyzTZ-:._") == CURSOR_LENGTH;
}

static void clear_round(struct catalog_request *request)
{
    list_free_all(&request->members);
    request->horizon = NULL;
}

static void discard(struct catalog_request *request)
{
    clear_round(request);
    json_free(request->rows);
    free(request->agent);
    free(request->owner);
    free(request);
}

static void finish(struct catalog_request *request, bool has_more)
{
    if (request->answered && request->failed) {
        request->answered(request->context, NULL);
    } else if (request->answered) {
        cJSON *page = cJSON_CreateObject();
        json_set_copy(page, "threads", request->rows);
        json_set(page, "nextCursor",
                 has_more ? cJSON_CreateString(request->cursor) : cJSON_CreateNull());
        request->answered(request->context, page);
    }
    discard(request);
}

static cJSON *read_wanted_row(const struct catalog_request *request, const char *member)
{
    struct error error;
    const char *text = member + CURSOR_LENGTH;
    cJSON *row = json_parse_stored(text, strlen(text), &error);
    if ((request->includes_archived || !json_get_boolean(row, "archived", false)) &&
        (!request->only_waiting || json_get(row, "interrupts")) &&
        (!request->agent || text_equal(request->agent, json_get_string(row, "agentId"))))
        return row;
    json_free(row);
    return NULL;
}

static int latest_first(const void *left, const void *right)
{
    return strcmp(*(char *const *)right, *(char *const *)left);
}

/* Returns false on meeting a row that the page has no room for. */
static bool take_round(struct catalog_request *request)
{
    if (request->members.count)
        qsort(request->members.items, request->members.count, sizeof(void *), latest_first);
    LIST_EACH (const char, member, &request->members) {
        if (request->horizon && strcmp(member, request->horizon) < 0)
            break;
        cJSON *row = read_wanted_row(request, member);
        if (row && request->row_count++ == request->limit) {
            json_free(row);
            return false;
        }
        if (row)
            json_append(request->rows, row);
        memcpy(request->cursor, member, CURSOR_LENGTH);
    }
    return true;
}

static bool start_round(struct catalog_request *request);

static void on_members(void *context, const redisReply *reply)
{
    struct catalog_request *request = context;
    request->failed |= !reply || reply->type != REDIS_REPLY_ARRAY;
    for (size_t index = 0; reply && index < reply->elements; index++) {
        if (reply->element[index]->len <= CURSOR_LENGTH)
            continue;
        char *member = memory_copy_string(reply->element[index]->str);
        list_append(&request->members, member);
        if (index + 1 == ROWS_PER_PARTITION &&
            (!request->horizon || strcmp(member, request->horizon) > 0))
            request->horizon = member;
    }
    if (--request->unanswered_count > 0)
        return;

    bool has_room = !request->failed && request->answered && take_round(request);
    if (!has_room || !request->horizon || request->round_count == ROUNDS_MAX) {
        finish(request, !has_room || request->horizon);
    } else if (!start_round(request)) {
        request->failed = true;
        finish(request, false);
    }
}

static bool start_round(struct catalog_request *request)
{
    clear_round(request);
    request->round_count++;
    char *start = memory_format("%s%s", request->cursor[0] ? "(" : "+", request->cursor);
    for (unsigned partition = 0; partition < PARTITION_COUNT; partition++) {
        struct redis_command command = {0};
        redis_command_add(&command, "ZREVRANGEBYLEX");
        keys_add(&command, partition,
                 request->only_waiting && !request->owner ? "waiting" : "threads", request->owner);
        redis_command_add(&command, start);
        redis_command_add(&command, "-");
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, ROWS_PER_PARTITION);
        request->unanswered_count +=
            shards_send(request->shards, partition, &command, on_members, request);
        redis_command_free(&command);
    }
    free(start);
    request->failed |= request->unanswered_count < PARTITION_COUNT;
    return request->unanswered_count > 0;
}

struct catalog_request *catalog_read(struct shards *shards, const struct catalog_query *query,
                                     catalog_answered *answered, void *context)
{
    struct catalog_request *request = memory_allocate(sizeof *request);
    *request = (struct catalog_request){
        .shards = shards,
        .agent = memory_copy_string(query->agent),
        .owner = memory_copy_string(query->owner),
        .includes_archived = query->includes_archived || query->only_waiting,
        .only_waiting = query->only_waiting,
        .limit = query->limit,
        .answered = answered,
        .context = context,
        .rows = cJSON_CreateArray(),
    };
    if (query->cursor)
        memcpy(request->cursor, query->cursor, CURSOR_LENGTH);
    if (start_round(request))
        return request;
    discard(request);
    return NULL;
}

void catalog_forget(struct catalog_request *request)
{
    request->answered = NULL;
}
