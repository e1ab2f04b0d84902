/* The connection, against a private redis-server. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "gateway/private_redis.h"
#include "redis/redis.h"
#include "support/test.h"

static uv_loop_t loop;
static char *root;
static char *folder;
static struct private_redis *server;
static struct redis_address address;
static struct redis *redis;
static struct buffer trace; /* what the callbacks were told, each followed by a space */

static void on_connected(void *context)
{
    (void)context;
    buffer_append_string(&trace, "connected ");
}

static void on_disconnected(void *context)
{
    (void)context;
    assert_false(redis_send(redis, &(struct redis_command){0}, NULL, NULL));
    buffer_append_string(&trace, "disconnected ");
}

static void on_exited(void *context)
{
    (void)context;
    buffer_append_string(&trace, "exited ");
}

static void on_pushed(void *context, const redisReply *reply)
{
    (void)context;
    buffer_format(&trace, "%s:%s ", reply->element[0]->str, reply->element[1]->str);
}

static void on_answered(void *context, const redisReply *reply)
{
    (void)context;
    if (reply && reply->type == REDIS_REPLY_ARRAY)
        reply = reply->element[0];
    if (!reply)
        buffer_append_string(&trace, "lost");
    else if (reply->type == REDIS_REPLY_INTEGER)
        buffer_format(&trace, "%lld", reply->integer);
    else
        buffer_append(&trace, reply->str, reply->len);
    buffer_append_byte(&trace, ' ');
}

static bool send_words(struct redis *connection, const char *words, redis_answered *answered)
{
    struct redis_command command = {0};
    while (*words) {
        size_t length = strcspn(words, " ");
        redis_command_add_bytes(&command, words, length);
        words += length + (words[length] == ' ');
    }
    bool sent = redis_send(connection, &command, answered, NULL);
    redis_command_free(&command);
    return sent;
}

static void run_until_traced(size_t length)
{
    while (trace.length < length)
        uv_run(&loop, UV_RUN_ONCE);
}

static void expect(const char *expected)
{
    run_until_traced(strlen(expected));
    assert_string_equal(buffer_string(&trace), expected);
    buffer_free(&trace);
}

static struct redis *open_connection(const struct redis_address *where, bool subscribes)
{
    struct redis_listener listener = {on_connected, on_disconnected, subscribes ? on_pushed : NULL,
                                      NULL};
    struct redis *connection = redis_open(&loop, where, listener);
    expect("connected ");
    return connection;
}

static void start_server(void)
{
    struct error error;
    server = private_redis_start(&loop, folder, on_exited, NULL, &error);
    if (!server || !redis_address_parse(&address, private_redis_url(server), &error))
        fail_msg("%s", error.message);
    redis = open_connection(&address, false);
}

static void stop_server(void)
{
    if (redis)
        redis_close(redis);
    private_redis_stop(server);
    redis_address_free(&address);
}

static int set_up(void **state)
{
    (void)state;
    root = memory_copy_string(P_tmpdir "/test_redis.XXXXXX");
    assert_non_null(mkdtemp(root));
    folder = memory_format("%s/too long for a socket/%0120d", root, 0);
    uv_loop_init(&loop);
    start_server();
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    stop_server();
    uv_run(&loop, UV_RUN_DEFAULT);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
    free(root);
    return uv_loop_close(&loop);
}

TEST(answers_in_order_and_never_from_inside_the_call)
{
    send_words(redis, "INCR n", on_answered);
    send_words(redis, "INCR n", NULL);
    send_words(redis, "INCR n", on_answered);
    assert_int_equal(trace.length, 0);
    expect("1 3 ");
}

TEST(carries_a_value_larger_than_the_socket_holds)
{
    enum {
        VALUE_BYTES = 16 * 1024 * 1024
    };
    char *value = memory_allocate(VALUE_BYTES);
    for (size_t index = 0; index < VALUE_BYTES; index++)
        value[index] = (char)(index % 251);
    struct redis_command command = {0};
    redis_command_add(&command, "ECHO");
    redis_command_add_bytes(&command, value, VALUE_BYTES);
    redis_send(redis, &command, on_answered, NULL);
    redis_command_free(&command);

    run_until_traced(1);
    assert_int_equal(trace.length, VALUE_BYTES + 1);
    assert_memory_equal(trace.data, value, VALUE_BYTES);
    buffer_free(&trace);
    free(value);
}

TEST(pushes_every_reply_to_a_subscriber)
{
    struct redis *subscriber = open_connection(&address, true);
    send_words(subscriber, "SUBSCRIBE news", NULL);
    send_words(subscriber, "PING", NULL);
    expect("subscribe:news pong: ");
    send_words(redis, "PUBLISH news hello", NULL);
    expect("message:news ");
    send_words(subscriber, "UNSUBSCRIBE news", NULL);
    expect("unsubscribe:news ");
    redis_close(subscriber);
}

TEST(reports_lost_commands_and_reconnects)
{
    send_words(redis, "QUIT", on_answered);
    send_words(redis, "INCR n", on_answered);
    expect("OK lost disconnected connected ");
    send_words(redis, "INCR n", on_answered);
    expect("1 ");
}

static void close_from_answer(void *context, const redisReply *reply)
{
    on_answered(context, reply);
    redis_close(redis);
    redis = NULL;
}

TEST(can_be_closed_from_an_answer)
{
    send_words(redis, "PING", close_from_answer);
    send_words(redis, "PING", on_answered);
    expect("PONG lost ");
}

TEST(logs_in_and_selects_the_database)
{
    send_words(redis, "ACL SETUSER ann on >secret ~* +@all", on_answered);
    expect("OK ");
    struct redis_address as_ann = address;
    as_ann.user = "ann";
    as_ann.password = "secret";
    as_ann.database = 3;
    struct redis *ann = open_connection(&as_ann, false);
    send_words(ann, "ACL WHOAMI", on_answered);
    send_words(ann, "INCR n", on_answered);
    send_words(ann, "MOVE n 0", on_answered);
    expect("ann 1 1 ");
    redis_close(ann);
}

TEST(a_private_server_keeps_its_data_and_its_folder)
{
    send_words(redis, "INCR n", on_answered);
    expect("1 ");
    struct error error;
    assert_null(private_redis_start(&loop, folder, on_exited, NULL, &error));
    assert_non_null(strstr(error.message, "another gateway"));

    stop_server();
    start_server();
    send_words(redis, "INCR n", on_answered);
    expect("2 ");
}

TEST(a_private_server_that_ends_is_reported)
{
    send_words(redis, "SHUTDOWN", NULL);
    run_until_traced(strlen("disconnected exited "));
    assert_non_null(strstr(trace.data, "exited"));
    buffer_free(&trace);
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(answers_in_order_and_never_from_inside_the_call),
        WITH_SERVER(carries_a_value_larger_than_the_socket_holds),
        WITH_SERVER(pushes_every_reply_to_a_subscriber),
        WITH_SERVER(reports_lost_commands_and_reconnects),
        WITH_SERVER(can_be_closed_from_an_answer),
        WITH_SERVER(logs_in_and_selects_the_database),
        WITH_SERVER(a_private_server_keeps_its_data_and_its_folder),
        WITH_SERVER(a_private_server_that_ends_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
