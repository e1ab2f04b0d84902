#include "log/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "log/keys.h"

/* A member of a set is `<updatedAt>_<epoch> <row>`. The part before the space is its cursor. */
enum {
    CURSOR_LENGTH = 45,

    /* A page is read in rounds, which bound the search for rows that a filter seldom lets through.
     */
    ROUNDS_MAX = 5,
    ROWS_PER_ROUND_MAX = 4096,
    FIRST_ROUND_ROWS_MIN = 100,
    ROUND_GROWTH = 8,
    CLUSTER_ROUNDS_MAX = 32,
    CLUSTER_ROWS_PER_PART = 8,
};

struct catalog_request {
    struct store *store;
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
    int rounds_left;
    size_t rows_per_part; /* in this round */

    size_t unanswered_count;
    bool failed;
    struct list members;
    const char *horizon; /* one of them: some part may have unseen rows earlier than this */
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
        if (index + 1 == request->rows_per_part &&
            (!request->horizon || strcmp(member, request->horizon) > 0))
            request->horizon = member;
    }
    if (--request->unanswered_count > 0)
        return;

    bool has_room = !request->failed && request->answered && take_round(request);
    if (!has_room || !request->horizon || request->rounds_left == 0) {
        finish(request, !has_room || request->horizon);
    } else if (!start_round(request)) {
        request->failed = true;
        finish(request, false);
    }
}

static bool start_round(struct catalog_request *request)
{
    clear_round(request);
    const struct redis_address *address = store_address(request->store);
    unsigned part_count = keys_index_part_count(address);
    request->rounds_left--;
    if (part_count > 1)
        request->rows_per_part = CLUSTER_ROWS_PER_PART;
    else if (request->rows_per_part)
        request->rows_per_part = MIN(request->rows_per_part * ROUND_GROWTH, ROWS_PER_ROUND_MAX);
    else /* one more than the page tells whether another follows */
        request->rows_per_part = MAX(request->limit, FIRST_ROUND_ROWS_MIN) + 1;

    char *start = memory_format("%s%s", request->cursor[0] ? "(" : "+", request->cursor);
    for (unsigned partition = 0; partition < part_count; partition++) {
        struct redis_command command = {0};
        redis_command_add(&command, "ZREVRANGEBYLEX");
        keys_add_index(&command, address, partition,
                       request->only_waiting && !request->owner ? "waiting" : "threads",
                       request->owner);
        redis_command_add(&command, start);
        redis_command_add(&command, "-");
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, (int64_t)request->rows_per_part);
        request->unanswered_count +=
            shards_send(store_shards(request->store), partition, &command, on_members, request);
        redis_command_free(&command);
    }
    free(start);
    request->failed |= request->unanswered_count < part_count;
    return request->unanswered_count > 0;
}

struct catalog_request *catalog_read(struct store *store, const struct catalog_query *query,
                                     catalog_answered *answered, void *context)
{
    struct catalog_request *request = memory_allocate(sizeof *request);
    *request = (struct catalog_request){
        .store = store,
        .agent = memory_copy_string(query->agent),
        .owner = memory_copy_string(query->owner),
        .includes_archived = query->includes_archived || query->only_waiting,
        .only_waiting = query->only_waiting,
        .limit = query->limit,
        .answered = answered,
        .context = context,
        .rows = cJSON_CreateArray(),
        .rounds_left =
            keys_index_part_count(store_address(store)) > 1 ? CLUSTER_ROUNDS_MAX : ROUNDS_MAX,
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
