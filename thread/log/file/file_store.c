#include "log/file/file_store.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/random.h"
#include "log/keys.h"

#define USE_MARK "\xFE" /* ends each field of a use but the last; see listing.lua */

enum {
    USES_PER_COMMAND = 4 /* one would do, if no thread were ever damaged */
};

enum upload_field {
    UPLOAD_OWNER,
    UPLOAD_TENANT,
    UPLOAD_NAME,
    UPLOAD_TYPE,
    UPLOAD_CONTENT,
    UPLOAD_FIELD_COUNT,
};

_Static_assert(FILE_ID_BYTES == sizeof FILE_ID_START - 1 + RANDOM_TOKEN_BYTES, "a token ends it");

struct file_store_request {
    struct store *store;
    struct sender sender;
    size_t unanswered_count;
    struct file_store_reply reply;
    file_store_answered *answered;
    void *context;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *or_null(const char *text)
{
    return text && *text ? text : NULL;
}

static struct file_store_request *create(struct store *store, file_store_answered *answered,
                                         void *context)
{
    struct file_store_request *request = memory_allocate(sizeof *request);
    *request = (struct file_store_request){store, .answered = answered, .context = context};
    return request;
}

static void discard(struct file_store_request *request)
{
    sender_free(&request->sender);
    file_content_free(&request->reply.file);
    list_free_all(&request->reply.uses);
    free(request);
}

/* Frees the command. */
static void ask(struct file_store_request *request, unsigned partition,
                struct redis_command *command, bool is_bulk, redis_answered *answered)
{
    bool is_sent = (is_bulk ? shards_send_bulk : shards_send)(
        store_shards(request->store), partition, command, answered, request);
    request->unanswered_count += is_sent;
    request->reply.has_failed |= !is_sent;
    redis_command_free(command);
}

static struct file_store_request *keep_if_asked(struct file_store_request *request)
{
    if (request->unanswered_count)
        return request;
    discard(request);
    return NULL;
}

static bool check_reply(struct file_store_request *request, const redisReply *reply, int type)
{
    if (reply && reply->type == REDIS_REPLY_ERROR)
        store_complain(request->store, reply->str);
    bool is_valid = reply && reply->type == type;
    request->reply.has_failed |= !is_valid;
    return is_valid;
}

static void count_answer(struct file_store_request *request)
{
    if (--request->unanswered_count)
        return;
    if (request->answered)
        request->answered(request->context, &request->reply);
    discard(request);
}

void file_store_forget(struct file_store_request *request)
{
    if (request)
        request->answered = NULL;
}

/* `id` may be NULL. */
static void begin_script(struct redis_command *command, const struct store *store,
                         unsigned partition, const char *id, const char *step)
{
    scripts_add_call(command, SCRIPT_UPLOAD, true);
    redis_command_add_integer(command, id ? 3 : 2);
    keys_add_index(command, store_address(store), partition, "uploads", NULL);
    keys_add_absent(command, partition);
    if (id)
        keys_add(command, partition, "upload", id);
    redis_command_add(command, step);
}

static void on_put(void *context, const redisReply *reply)
{
    struct file_store_request *request = context;
    if (check_reply(request, reply, REDIS_REPLY_INTEGER))
        request->reply.wait_ms = reply->integer;
    count_answer(request);
}

struct file_store_request *file_store_put(struct store *store, const struct sender *sender,
                                          const struct file_content *file, int64_t retention_ms,
                                          char id[FILE_ID_BYTES], file_store_answered *answered,
                                          void *context)
{
    /* One script must see all of an owner's uploads, and a reader has only the id. */
    unsigned partition = partition_of(or_empty(sender->user));
    do
        random_token(stpcpy(id, FILE_ID_START));
    while (partition_of(id) != partition);

    struct file_store_request *request = create(store, answered, context);
    struct redis_command command = {0};
    begin_script(&command, store, partition, id, "put");
    redis_command_add(&command, or_empty(sender->user));
    redis_command_add(&command, or_empty(sender->tenant));
    redis_command_add_integer(&command, limits.upload_bytes);
    redis_command_add_integer(&command, retention_ms);
    redis_command_add(&command, file->mime_type);
    redis_command_add(&command, or_empty(file->name));
    redis_command_add_bytes(&command, file->bytes.data, file->bytes.length);
    ask(request, partition, &command, true, on_put);
    return keep_if_asked(request);
}

static void take_upload(struct file_store_request *request, redisReply *const *fields)
{
    struct file_content *file = &request->reply.file;
    struct error error;
    if (!fields[UPLOAD_CONTENT]->str ||
        !sender_check_access(&request->sender, or_null(fields[UPLOAD_OWNER]->str),
                             or_null(fields[UPLOAD_TENANT]->str), &error))
        return;
    file->name = memory_copy_string(or_null(fields[UPLOAD_NAME]->str));
    file->mime_type = memory_copy_string(fields[UPLOAD_TYPE]->str);
    buffer_append(&file->bytes, fields[UPLOAD_CONTENT]->str, fields[UPLOAD_CONTENT]->len);
}

static void on_upload(void *context, const redisReply *reply)
{
    if (check_reply(context, reply, REDIS_REPLY_ARRAY) && reply->elements == UPLOAD_FIELD_COUNT)
        take_upload(context, reply->element);
    count_answer(context);
}

struct file_store_request *file_store_read(struct store *store, const struct sender *sender,
                                           const char *id, file_store_answered *answered,
                                           void *context)
{
    static const char *const names[UPLOAD_FIELD_COUNT] = {"owner", "tenant", "name", "type",
                                                          "content"};
    struct file_store_request *request = create(store, answered, context);
    request->sender = sender_copy(sender);
    struct redis_command command = {0};
    redis_command_add(&command, "HMGET");
    keys_add(&command, partition_of(id), "upload", id);
    for (size_t index = 0; index < COUNT_OF(names); index++)
        redis_command_add(&command, names[index]);
    ask(request, partition_of(id), &command, true, on_upload);
    return keep_if_asked(request);
}

static void add_use(struct list *uses, const char *member)
{
    const char *thread_id = strrchr(member, USE_MARK[0]);
    const char *offset =
        thread_id ? memrchr(member, USE_MARK[0], (size_t)(thread_id - member)) : NULL;
    if (!offset)
        return;
    struct file_use *use = memory_allocate(sizeof *use + strlen(thread_id));
    use->offset = strtoll(offset + 1, NULL, 10);
    memcpy(use->thread_id, thread_id + 1, strlen(thread_id));
    list_append(uses, use);
}

static void on_uses(void *context, const redisReply *reply)
{
    struct file_store_request *request = context;
    size_t count = check_reply(request, reply, REDIS_REPLY_ARRAY) ? reply->elements : 0;
    for (size_t index = 0; index < count; index++)
        add_use(&request->reply.uses, reply->element[index]->str);
    count_answer(request);
}

/* For the threads of a tenant and an owner. Each is NULL for any, and empty for none. */
static void ask_for_uses(struct file_store_request *request, const char *id, const char *tenant,
                         const char *owner)
{
    const struct redis_address *address = store_address(request->store);
    char *from = memory_format("[%s" USE_MARK "%s%s%s%s", id, or_empty(tenant),
                               tenant ? USE_MARK : "", or_empty(owner), owner ? USE_MARK : "");
    char *to = memory_format("%s\xFF", from);
    for (unsigned partition = 0; partition < keys_index_part_count(address); partition++) {
        struct redis_command command = {0};
        redis_command_add(&command, "ZRANGEBYLEX");
        keys_add_index(&command, address, partition, "files", NULL);
        redis_command_add(&command, from);
        redis_command_add(&command, to);
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, USES_PER_COMMAND);
        ask(request, partition, &command, false, on_uses);
    }
    free(from);
    free(to);
}

/* The ranges are the threads that sender_check_access() lets through. */
struct file_store_request *file_store_list_uses(struct store *store, const struct sender *sender,
                                                const char *id, file_store_answered *answered,
                                                void *context)
{
    struct file_store_request *request = create(store, answered, context);
    if (sender->is_operator) {
        ask_for_uses(request, id, NULL, NULL);
    } else if (or_null(sender->user)) {
        if (sender->tenant)
            ask_for_uses(request, id, sender->tenant,
                         sender->is_tenant_operator ? NULL : sender->user);
        ask_for_uses(request, id, "", sender->user);
    }
    return keep_if_asked(request);
}

void file_store_remove(struct store *store, const char *id)
{
    struct redis_command command = {0};
    begin_script(&command, store, partition_of(id), id, "remove");
    shards_send(store_shards(store), partition_of(id), &command, NULL, NULL);
    redis_command_free(&command);
}

static void on_erased(void *context, const redisReply *reply)
{
    struct file_store_request *request = context;
    if (check_reply(request, reply, REDIS_REPLY_INTEGER) && reply->integer)
        request->reply.has_failed = true;
    count_answer(request);
}

struct file_store_request *file_store_erase(struct store *store, const struct scope *scope,
                                            file_store_answered *answered, void *context)
{
    struct file_store_request *request = create(store, answered, context);
    unsigned first = scope->owner ? partition_of(scope->owner) : 0;
    unsigned count = scope->owner ? 1 : keys_index_part_count(store_address(store));
    for (unsigned partition = first; partition < first + count; partition++) {
        struct redis_command command = {0};
        begin_script(&command, store, partition, NULL, "erase");
        redis_command_add(&command, or_empty(scope->owner));
        redis_command_add(&command, or_empty(scope->tenant));
        redis_command_add_integer(&command, scope->is_own);
        ask(request, partition, &command, false, on_erased);
    }
    return keep_if_asked(request);
}
