/* The files of the operator's console, which are compiled in. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"

/* clang-format off */
static const struct asset {
    const char *name, *text;
} assets[] = {
    {"console.html", (const char[]){
#include "embedded/console.html.inc"
    }},
    {"console.css", (const char[]){
#include "embedded/console.css.inc"
    }},
    {"console.js", (const char[]){
#include "embedded/console.js.inc"
    }},
    {"api.js", (const char[]){
#include "embedded/api.js.inc"
    }},
    {"common.js", (const char[]){
#include "embedded/common.js.inc"
    }},
    {"approval.js", (const char[]){
#include "embedded/approval.js.inc"
    }},
    {"inbox.js", (const char[]){
#include "embedded/inbox.js.inc"
    }},
    {"list.js", (const char[]){
#include "embedded/list.js.inc"
    }},
    {"thread.js", (const char[]){
#include "embedded/thread.js.inc"
    }},
    {"timeline.js", (const char[]){
#include "embedded/timeline.js.inc"
    }},
    {"branches.js", (const char[]){
#include "embedded/branches.js.inc"
    }},
    {"paths.js", (const char[]){
#include "embedded/paths.js.inc"
    }},
    {"processors.js", (const char[]){
#include "embedded/processors.js.inc"
    }},
    {"streams.js", (const char[]){
#include "embedded/streams.js.inc"
    }},
    {"chart.js", (const char[]){
#include "embedded/chart.js.inc"
    }},
    {"overview.js", (const char[]){
#include "embedded/overview.js.inc"
    }},
    {"users.js", (const char[]){
#include "embedded/users.js.inc"
    }},
};
/* clang-format on */

static const char *type_of(const struct asset *asset)
{
    const char *extension = strrchr(asset->name, '.');
    if (text_equal(extension, ".html"))
        return "text/html; charset=utf-8";
    return text_equal(extension, ".css") ? "text/css; charset=utf-8"
                                         : "text/javascript; charset=utf-8";
}

void handle_console(struct request *request)
{
    const char *name = request->party ? request->party : "console.html";
    size_t index = 0;
    while (index < COUNT_OF(assets) && !text_equal(assets[index].name, name))
        index++;
    if (index == COUNT_OF(assets)) {
        struct error error;
        error_set(&error, "not_found", "the console has no such file");
        request_fail(request, &error);
        return;
    }
    http_add_header(request->exchange, "Content-Security-Policy",
                    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                    "img-src data:; frame-ancestors 'none'");
    http_add_header(request->exchange, "X-Content-Type-Options", "nosniff");
    http_add_header(request->exchange, "Cache-Control", "no-cache");
    request_respond_text(request, type_of(&assets[index]), assets[index].text);
}
