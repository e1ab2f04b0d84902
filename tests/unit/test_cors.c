/* How origins are spelled, and which are loopback. The headers are tested end to end. */
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "gateway/http/syntax/origin.h"

TEST(an_origin_is_spelled_as_a_browser_spells_it)
{
    static const char *const cases[][2] = {
        {"https://app.example.com", "https://app.example.com"},
        {"HTTPS://App.Example.COM/", "https://app.example.com"},
        {"HTTPS://app.example.com:443/", "https://app.example.com"},
        {"http://app.example.com:80", "http://app.example.com"},
        {"http://app.example.com:443", "http://app.example.com:443"},
        {"https://app.example.com:80", "https://app.example.com:80"},
        {"http://localhost:05173", "http://localhost:5173"},
        {"http://[2001:DB8:0:0:0:0:0:1]:80", "http://[2001:db8::1]"},
        {"https://xn--bcher-kva.example", "https://xn--bcher-kva.example"},
        {"capacitor://localhost", "capacitor://localhost"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct error error;
        char *origin = http_origin_normalize(cases[index][0], &error);
        if (!origin)
            fail_msg("%s: %s", cases[index][0], error.message);
        assert_string_equal(origin, cases[index][1]);
        free(origin);
    }
}

TEST(what_is_not_an_origin_is_told_why)
{
    static const char *const cases[][2] = {
        {"*", "could act as the user"},
        {"https://*.example.com", "could act as the user"},
        {"", "must start with a scheme"},
        {"null", "must start with a scheme"},
        {"localhost:5173", "must start with a scheme"},
        {"https://", "only a scheme, a host and a port"},
        {"file:///", "only a scheme, a host and a port"},
        {"https://example.com/app", "only a scheme, a host and a port"},
        {"https://example.com?a", "only a scheme, a host and a port"},
        {"https://user@example.com", "only a scheme, a host and a port"},
        {"https://a.example,https://b.example", "only a scheme, a host and a port"},
        {"https://bücher.example", "xn--"},
        {"https://example.com:65536", "is not an origin"},
        {"://example.com", "is not an origin"},
        {"http://[::1", "is not an origin"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct error error;
        assert_null(http_origin_normalize(cases[index][0], &error));
        if (!strstr(error.message, cases[index][1]))
            fail_msg("%s: %s", cases[index][0], error.message);
    }
}

TEST(loopback_origins_are_told_from_lookalikes)
{
    static const char *const loopback[] = {
        "http://localhost",      "https://localhost:5173", "http://a.b.localhost:1",
        "http://127.0.0.1:3000", "http://127.255.0.9",     "https://[::1]",
        "http://[::1]:8080",
    };
    static const char *const others[] = {
        "",
        "null",
        "http://",
        "http://notlocalhost",
        "http://localhost.example.com",
        "http://127.0.0.1.example.com",
        "http://128.0.0.1",
        "http://0.0.0.0",
        "http://[::2]",
        "http://localhost@example.com",
        "http://example.com/.localhost",
        "http://localhost/",
        "http://localhost:x",
        "ftp://localhost",
    };
    for (size_t index = 0; index < COUNT_OF(loopback); index++)
        if (!http_origin_is_loopback(loopback[index]))
            fail_msg("%s is loopback", loopback[index]);
    for (size_t index = 0; index < COUNT_OF(others); index++)
        if (http_origin_is_loopback(others[index]))
            fail_msg("%s is not loopback", others[index]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_origin_is_spelled_as_a_browser_spells_it),
        cmocka_unit_test(what_is_not_an_origin_is_told_why),
        cmocka_unit_test(loopback_origins_are_told_from_lookalikes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
