#include "world/redis_server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <lauxlib.h>
#include <lualib.h>
#include <openssl/sha.h>

#include "sim.h"

enum {
    SPARE_BYTES_MAX = 1024
};

static const char source[] = {
#include "embedded/simulated_redis.lua.inc"
};

/* It outlives a seed, so that scripts are compiled once. Its stack has redis.lua's one function. */
static lua_State *server;
static struct redis_server_listener listener;

static int host_now_ms(lua_State *lua)
{
    lua_pushnumber(lua, (lua_Number)sim.now_ms);
    return 1;
}

static int host_publish(lua_State *lua)
{
    lua_pushinteger(lua, listener.publish(lua_tostring(lua, 1), lua_tostring(lua, 2)));
    return 1;
}

static int host_added(lua_State *lua)
{
    listener.added(lua_tostring(lua, 1), lua_tostring(lua, 2), lua_tostring(lua, 3),
                   (const char *[]){lua_tostring(lua, 4), lua_tostring(lua, 6)});
    return 0;
}

static int host_removed(lua_State *lua)
{
    listener.removed(lua_tostring(lua, 1));
    return 0;
}

static int host_sha1(lua_State *lua)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    struct buffer text = {0};
    SHA1((const unsigned char *)lua_tostring(lua, 1), lua_objlen(lua, 1), digest);
    for (size_t index = 0; index < sizeof digest; index++)
        buffer_format(&text, "%02x", digest[index]);
    lua_pushstring(lua, text.data);
    buffer_free(&text);
    return 1;
}

/* Lua makes and drops small blocks all the time, and the sanitizer's malloc() is slow. */
static void *reallocate(void *context, void *block, size_t old_size, size_t new_size)
{
    static void *spares[SPARE_BYTES_MAX + 1]; /* by size, each pointing to the next */
    void *fresh = NULL;
    (void)context;
    if (new_size && new_size <= SPARE_BYTES_MAX && (fresh = spares[new_size]))
        spares[new_size] = *(void **)fresh;
    else if (new_size)
        fresh = memory_resize(NULL, MAX(new_size, sizeof(void *)));
    if (block && fresh)
        memcpy(fresh, block, MIN(old_size, new_size));
    if (block && old_size <= SPARE_BYTES_MAX) {
        *(void **)block = spares[old_size];
        spares[old_size] = block;
    } else {
        free(block);
    }
    return fresh;
}

static void require_success(int status)
{
    SIM_CHECK("Redis refuses nothing", status == 0, "%s", lua_tostring(server, -1));
}

static void open_server(void)
{
    static const luaL_Reg host[] = {{"now_ms", host_now_ms}, {"publish", host_publish},
                                    {"added", host_added},   {"removed", host_removed},
                                    {"sha1", host_sha1},     {NULL, NULL}};
    server = memory_require(lua_newstate(reallocate, NULL));
    luaL_openlibs(server);
    require_success(luaL_loadbuffer(server, source, strlen(source), "=redis.lua"));
    lua_newtable(server);
    luaL_register(server, NULL, host);
    require_success(lua_pcall(server, 1, 1, 0));
}

static int64_t run_own_command(const char *name)
{
    lua_pushvalue(server, 1);
    lua_pushstring(server, name);
    require_success(lua_pcall(server, 1, 1, 0));
    int64_t result = lua_tointeger(server, -1);
    lua_pop(server, 1);
    return result;
}

void redis_server_begin(struct redis_server_listener new_listener)
{
    listener = new_listener;
    if (!server)
        open_server();
    run_own_command("FLUSHALL");
}

void redis_server_forget_scripts(void)
{
    run_own_command("FORGET_SCRIPTS");
}

bool redis_server_has_deadlines(void)
{
    return run_own_command("HAS_DEADLINES") > 0;
}

/* A reply is one allocation with its bytes, or with the pointers to its elements. */
static redisReply *make_text(int type, const char *bytes, size_t length)
{
    redisReply *reply = memory_allocate(sizeof *reply + length + 1);
    *reply = (redisReply){type, .len = length, .str = memcpy(reply + 1, bytes, length)};
    return reply;
}

static redisReply *make_array(size_t count)
{
    redisReply *reply = memory_allocate(sizeof *reply + count * sizeof(void *));
    *reply = (redisReply){REDIS_REPLY_ARRAY, .elements = count, .element = (void *)(reply + 1)};
    return reply;
}

static redisReply *pop_reply(void);

static redisReply *read_table(void)
{
    lua_getfield(server, -1, "ok");
    lua_getfield(server, -2, "err");
    bool is_error = lua_isstring(server, -1);
    const char *text = lua_tostring(server, is_error ? -1 : -2);
    lua_pop(server, 2);
    SIM_CHECK("Redis refuses nothing", !is_error || strstr(text, "NOSCRIPT"), "%s", text);
    if (text)
        return make_text(is_error ? REDIS_REPLY_ERROR : REDIS_REPLY_STATUS, text, strlen(text));
    redisReply *reply = make_array(lua_objlen(server, -1));
    for (size_t index = 0; index < reply->elements; index++) {
        lua_rawgeti(server, -1, (int)index + 1);
        SIM_CHECK("Redis refuses nothing", !lua_isnil(server, -1), "A nil cuts a reply short.");
        reply->element[index] = pop_reply();
    }
    return reply;
}

static redisReply *pop_reply(void)
{
    redisReply *reply;
    if (lua_istable(server, -1)) {
        reply = read_table();
    } else if (lua_type(server, -1) == LUA_TSTRING) {
        reply = make_text(REDIS_REPLY_STRING, lua_tostring(server, -1), lua_objlen(server, -1));
    } else {
        reply = memory_allocate(sizeof *reply);
        reply->type = lua_toboolean(server, -1) ? REDIS_REPLY_INTEGER : REDIS_REPLY_NIL;
        reply->integer =
            lua_isnumber(server, -1) ? lua_tointeger(server, -1) : lua_toboolean(server, -1);
    }
    lua_pop(server, 1);
    return reply;
}

const char *redis_server_next_argument(const char **cursor, size_t *length)
{
    char *end;
    *length = strtoul(*cursor + strlen("$"), &end, 10);
    *cursor = end + *length + 2 * strlen("\r\n");
    return end + strlen("\r\n");
}

redisReply *redis_server_execute(const struct redis_command *command)
{
    const char *cursor = command->encoded.data;
    lua_checkstack(server, (int)command->count + LUA_MINSTACK);
    lua_pushvalue(server, 1);
    for (size_t index = 0; index < command->count; index++) {
        size_t length;
        const char *bytes = redis_server_next_argument(&cursor, &length);
        lua_pushlstring(server, bytes, length);
    }
    require_success(lua_pcall(server, (int)command->count, 1, 0));
    return pop_reply();
}

redisReply *redis_server_make_push(const char *kind, const char *channel, const char *text)
{
    const char *const words[] = {kind, channel, text};
    redisReply *reply = make_array(COUNT_OF(words));
    for (size_t index = 0; index < COUNT_OF(words); index++)
        reply->element[index] = make_text(REDIS_REPLY_STRING, words[index], strlen(words[index]));
    return reply;
}

void redis_server_free_reply(redisReply *reply)
{
    for (size_t index = 0; reply && index < reply->elements; index++)
        redis_server_free_reply(reply->element[index]);
    free(reply);
}
