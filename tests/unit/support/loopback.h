/* A loop, an HTTP client and a scripted server on 127.0.0.1, for tests of outgoing calls. */
#pragma once

#include "base/http/http_client.h"
#include "base/list.h"

/* What the server does with the connection after a reply. */
enum loopback_then {
    LOOPBACK_KEEP,
    LOOPBACK_CLOSE,
    LOOPBACK_RESET,
};

struct loopback {
    uv_loop_t loop;
    struct http_client *http;
    char *url;            /* the server's, without a path */
    char *refusing_url;   /* of a port that is held here but not listened on */
    struct list requests; /* char: each request as it arrived, head and body */
    size_t accepted_count;
    size_t closed_count;

    uv_tcp_t listener;
    uv_tcp_t refuser;
    uv_timer_t tick; /* a pass of the loop may sleep after a timer has met the condition */
    struct list connections;
    struct list replies;
};

/* Runs the loop until `condition` holds. */
#define LOOPBACK_RUN_UNTIL(loopback, condition)                                                    \
    while (!(condition))                                                                           \
    uv_run(&(loopback)->loop, UV_RUN_ONCE)

/* A cmocka test whose state is a fresh struct loopback. It fails if it leaves a handle open. */
#define LOOPBACK_TEST(name)                                                                        \
    cmocka_unit_test_setup_teardown(name, loopback_set_up, loopback_tear_down)
int loopback_set_up(void **state);
int loopback_tear_down(void **state);

/* Each queues the reply to one request. A request that finds none is never answered. */
void loopback_reply_raw(struct loopback *loopback, const char *bytes, enum loopback_then then);
void loopback_reply(struct loopback *loopback, int status, const char *header_lines,
                    const char *body);
void loopback_reply_bytes(struct loopback *loopback, int status, const char *body, size_t length);

/* Writes more on the latest connection. */
void loopback_send(struct loopback *loopback, const char *bytes);

/* The body of the latest request. */
const char *loopback_body(const struct loopback *loopback);

/* True if the latest request's head has exactly this line. */
bool loopback_saw_line(const struct loopback *loopback, const char *line);
