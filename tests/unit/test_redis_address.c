#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "redis/redis_address.h"
#include "support/test.h"

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

/* `expected` is the user, password, last host and port, socket, database and label. */
static void assert_parses(const char *url, const char *expected)
{
    struct redis_address address;
    struct error error;
    if (!redis_address_parse(&address, url, &error))
        fail_msg("%s: %s", url, error.message);
    const struct redis_endpoint *last = list_last(&address.endpoints);
    char *actual =
        memory_format("%s %s %s %d %s %d %s", or_dash(address.user), or_dash(address.password),
                      last ? last->host : "-", last ? last->port : 0, or_dash(address.socket_path),
                      address.database, address.label);
    assert_string_equal(actual, expected);
    free(actual);
    redis_address_free(&address);
}

static void assert_refused(const char *url, const char *cause)
{
    struct redis_address address;
    struct error error;
    assert_false(redis_address_parse(&address, url, &error));
    assert_string_equal(error.code, "invalid_configuration");
    assert_null(strstr(error.message, "secret"));
    if (!strstr(error.message, cause))
        fail_msg("%s: %s", url, error.message);
}

TEST(reads_host_port_and_database)
{
    assert_parses("redis://cache", "- - cache 6379 - 0 redis://cache:6379");
    assert_parses("REDIS://cache:7000/", "- - cache 7000 - 0 redis://cache:7000");
    assert_parses("redis://[::1]:7000/12", "- - ::1 7000 - 12 redis://[::1]:7000/12");
}

TEST(keeps_credentials_out_of_the_label)
{
    assert_parses("redis://:secret@cache", "- secret cache 6379 - 0 redis://cache:6379");
    assert_parses("redis://ann:a%25b@cache", "ann a%b cache 6379 - 0 redis://cache:6379");
    assert_parses("redis://ann:a@b/c:d@cache/1", "ann a@b/c:d cache 6379 - 1 redis://cache:6379/1");
}

TEST(reads_sentinels_clusters_and_tls)
{
    assert_parses("redis+sentinel://:secret@a:1, b/main/2?sentinelPassword=secret",
                  "- secret b 26379 - 2 redis+sentinel://a:1,b:26379/main/2");
    assert_parses("redis+cluster://a,[::1]:2/", "- - ::1 2 - 0 redis+cluster://a:6379,[::1]:2");
    assert_parses("rediss://cache/1?serverName=other", "- - cache 6379 - 1 rediss://cache:6379/1");
}

TEST(reads_unix_sockets)
{
    assert_parses("unix:///run/a%20b@c", "- - - 0 /run/a b@c 0 unix:///run/a b@c");
    assert_parses("unix://ann:secret@/r.sock?db=2", "ann secret - 0 /r.sock 2 unix:///r.sock?db=2");
}

TEST(names_the_mistake_without_quoting_the_password)
{
    assert_refused("", "must start with");
    assert_refused("rediss://:secret@cache?ca=/nowhere", "ca: cannot read");
    assert_refused("redis://:secret@cache?ca=/nowhere", "rediss:// takes");
    assert_refused("redis://a,b", "several hosts");
    assert_refused("redis+cluster://a,b/1", "only database 0");
    assert_refused("redis+sentinel://a,b", "primary's name");
    assert_refused("redis+sentinel://a:1/main?sentinelPassword=a@secret", "%40");
    assert_refused("redis://secret@cache", ":password");
    assert_refused("redis://:secret%@cache", "%25");
    assert_refused("redis://:secret@", "no host");
    assert_refused("redis://[::1", "no ]");
    assert_refused("redis://ann:secret", "port");
    assert_refused("redis://cache:0", "port");
    assert_refused("redis://cache:99999999999999999999", "port");
    assert_refused("redis://cache/-1", "database");
    assert_refused("redis://cache?password=secret", "database");
    assert_refused("unix://r.sock", "absolute");
    assert_refused("unix:///r.sock?password=secret", "database");

    char *long_url = memory_format("unix:///%0107d", 0);
    assert_refused(long_url, "too long");
    free(long_url);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_host_port_and_database),
        cmocka_unit_test(keeps_credentials_out_of_the_label),
        cmocka_unit_test(reads_sentinels_clusters_and_tls),
        cmocka_unit_test(reads_unix_sockets),
        cmocka_unit_test(names_the_mistake_without_quoting_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
