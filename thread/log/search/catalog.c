#include "log/search/catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "log/keys.h"
#include "log/search/row.h"

/* A member of a list is `<updatedAt>_<epoch>`, and is its own cursor. The rows are kept once, by
 * their epochs. A term has only epochs, in no order of activity, so all of its rows are read. */
enum {
    CURSOR_LENGTH = 45,
    EPOCH_START = 25,

    /* A page is read in rounds, which bound the search for rows that a filter seldom lets through.
     */
    ROUNDS_MAX = 2,
    FIRST_ROUND_ROWS_MIN = 100,
    LATER_ROUND_ROWS = 4096,
    CLUSTER_ROUNDS_MAX = 32,
    CLUSTER_ROWS_PER_PART = 8,

    /* A term with more threads is passed over. Its rows are then common enough in a list. */
    TERM_ROWS_MAX = 4096,
    CLUSTER_TERM_ROWS_MAX = 64,
};

struct member {
    char cursor[CURSOR_LENGTH + 1]; /* of a term's, the time is blank until the row has come */
    char *row;                      /* NULL if the thread has gone since */
};

/* One round's reading of one part. */
struct part {
    struct catalog_request *request;
    unsigned partition;
    size_t first_index; /* of its members */
};

struct catalog_request {
    struct store *store;
    struct filter filter;
    bool shows_epochs;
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
    const char *horizon; /* a cursor of those: some part may have unseen rows earlier than this */
    struct part parts[PARTITION_COUNT];
};

bool catalog_cursor_is_valid(const char *cursor)
{
    return strlen(cursor) == CURSOR_LENGTH &&
           strspn(cursor, "0123456789abcdefghijklmnopqrstuvwxyzTZ-:._") == CURSOR_LENGTH;
}

static void clear_round(struct catalog_request *request)
{
    LIST_EACH (struct member, member, &request->members)
        free(member->row);
    list_free_all(&request->members);
    request->horizon = NULL;
}

static void discard(struct catalog_request *request)
{
    clear_round(request);
    json_free(request->rows);
    filter_free(&request->filter);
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

static cJSON *read_wanted_row(const struct catalog_request *request, const struct member *member)
{
    cJSON *row = row_parse(member->row);
    if (!row || !filter_passes(&request->filter, row)) {
        json_free(row);
        return NULL;
    }
    json_set_string(row, "epoch", request->shows_epochs ? member->cursor + EPOCH_START : NULL);
    return row;
}

static int latest_first(const void *left, const void *right)
{
    return strcmp((*(struct member *const *)right)->cursor,
                  (*(struct member *const *)left)->cursor);
}

/* Returns false on meeting a row that the page has no room for. */
static bool take_round(struct catalog_request *request)
{
    if (request->members.count)
        qsort(request->members.items, request->members.count, sizeof(void *), latest_first);
    LIST_EACH (const struct member, member, &request->members) {
        if (request->horizon && strcmp(member->cursor, request->horizon) < 0)
            break;
        if (request->cursor[0] && strcmp(member->cursor, request->cursor) >= 0)
            continue;
        cJSON *row = read_wanted_row(request, member);
        if (row && request->row_count++ == request->limit) {
            json_free(row);
            return false;
        }
        if (row)
            json_append(request->rows, row);
        memcpy(request->cursor, member->cursor, CURSOR_LENGTH);
    }
    return true;
}

static bool start_round(struct catalog_request *request);

static void count_answer(struct catalog_request *request, const redisReply *reply)
{
    request->failed |= !reply || reply->type != REDIS_REPLY_ARRAY;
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

static void take_row(struct member *member, const char *row)
{
    const char *time = row && member->cursor[0] == ' ' ? row_find_time(row) : NULL;
    if (time && strlen(time) > EPOCH_START)
        memcpy(member->cursor, time, EPOCH_START - 1);
    member->row = memory_copy_string(row);
}

static void on_rows(void *context, const redisReply *reply)
{
    const struct part *part = context;
    for (size_t index = 0; reply && index < reply->elements; index++) {
        struct member *member = part->request->members.items[part->first_index + index];
        take_row(member, reply->element[index]->str);
    }
    count_answer(part->request, reply);
}

static bool ask_for_members(struct part *part, bool with_source);

static void on_members(void *context, const redisReply *reply)
{
    struct part *part = context;
    struct catalog_request *request = part->request;
    if (reply && redis_is_error(reply, "NOSCRIPT") && ask_for_members(part, true))
        return;
    struct redis_command command = {0};
    redis_command_add(&command, "HMGET");
    keys_add_index(&command, store_address(request->store), part->partition, "rows", NULL);
    part->first_index = request->members.count;
    for (size_t index = 0; reply && index < reply->elements; index++) {
        struct member *member = memory_allocate(sizeof *member);
        const char *text = reply->element[index]->str;
        bool is_listed = strchr(text, '_');
        snprintf(member->cursor, sizeof member->cursor, "%*s%s", is_listed ? 0 : EPOCH_START,
                 is_listed ? "" : "_", text);
        list_append(&request->members, member);
        redis_command_add(&command, member->cursor + EPOCH_START);
        if (is_listed && index + 1 == request->rows_per_part &&
            (!request->horizon || strcmp(member->cursor, request->horizon) > 0))
            request->horizon = member->cursor;
    }
    if (request->members.count == part->first_index)
        count_answer(request, reply);
    else if (!shards_send(store_shards(request->store), part->partition, &command, on_rows, part))
        count_answer(request, NULL);
    redis_command_free(&command);
}

/* Adds the keys of the lists that must have every row that passes. */
static void add_lists(struct redis_command *keys, const struct part *part)
{
    const struct redis_address *address = store_address(part->request->store);
    const struct filter *filter = &part->request->filter;
    if (filter->status == FILTER_WAITING)
        keys_add_index(keys, address, part->partition, "inbox", NULL);
    if (filter->scope.tenant && !filter->scope.is_own)
        keys_add_index(keys, address, part->partition, "tenant", filter->scope.tenant);
    if (filter->scope.owner || keys->count == 0)
        keys_add_index(keys, address, part->partition, "list", filter->scope.owner);
}

static bool ask_for_members(struct part *part, bool with_source)
{
    const struct catalog_request *request = part->request;
    const struct redis_address *address = store_address(request->store);
    struct redis_command command = {0}, lists = {0};
    struct list terms = {0};
    add_lists(&lists, part);
    filter_list_terms(&request->filter, &terms);
    char *start = memory_format("%s%s", request->cursor[0] ? "(" : "+", request->cursor);
    if (lists.count == 1 && terms.count == 0) {
        redis_command_add(&command, "ZREVRANGEBYLEX");
        redis_command_add_all(&command, &lists);
        redis_command_add(&command, start);
        redis_command_add(&command, "-");
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, (int64_t)request->rows_per_part);
    } else {
        scripts_add_call(&command, SCRIPT_SEARCH, with_source);
        redis_command_add_integer(&command, (int64_t)lists.count + 1);
        keys_add_index(&command, address, part->partition, "terms", NULL);
        redis_command_add_all(&command, &lists);
        redis_command_add(&command, start);
        redis_command_add_integer(&command, (int64_t)request->rows_per_part);
        redis_command_add_integer(
            &command, keys_index_part_count(address) > 1 ? CLUSTER_TERM_ROWS_MAX : TERM_ROWS_MAX);
        LIST_EACH (const char, term, &terms)
            redis_command_add(&command, term);
    }
    bool is_sent =
        shards_send(store_shards(request->store), part->partition, &command, on_members, part);
    free(start);
    list_free_all(&terms);
    redis_command_free(&lists);
    redis_command_free(&command);
    return is_sent;
}

static bool start_round(struct catalog_request *request)
{
    clear_round(request);
    unsigned part_count = keys_index_part_count(store_address(request->store));
    request->rounds_left--;
    if (part_count > 1)
        request->rows_per_part = CLUSTER_ROWS_PER_PART;
    else if (request->rows_per_part)
        request->rows_per_part = LATER_ROUND_ROWS;
    else /* one more than the page tells whether another follows */
        request->rows_per_part = MAX(request->limit, FIRST_ROUND_ROWS_MIN) + 1;

    for (unsigned partition = 0; partition < part_count; partition++) {
        request->parts[partition] = (struct part){request, .partition = partition};
        request->unanswered_count += ask_for_members(&request->parts[partition], false);
    }
    request->failed |= request->unanswered_count < part_count;
    return request->unanswered_count > 0;
}

struct catalog_request *catalog_read(struct store *store, const struct catalog_query *query,
                                     catalog_answered *answered, void *context)
{
    struct catalog_request *request = memory_allocate(sizeof *request);
    *request = (struct catalog_request){
        .store = store,
        .filter = filter_copy(&query->filter),
        .shows_epochs = query->shows_epochs,
        .limit = query->limit,
        .answered = answered,
        .context = context,
        .rows = cJSON_CreateArray(),
        .rounds_left =
            keys_index_part_count(store_address(store)) > 1 ? CLUSTER_ROUNDS_MAX : ROUNDS_MAX,
    };
    if (query->cursor)
        snprintf(request->cursor, sizeof request->cursor, "%s", query->cursor);
    if (start_round(request))
        return request;
    discard(request);
    return NULL;
}

void catalog_forget(struct catalog_request *request)
{
    if (request)
        request->answered = NULL;
}
