/* Two locks guard the folder. The gateway alone holds the first, which turns a second gateway away.
 * The server inherits the second, so it stays held for the moment that a killed gateway's server
 * takes to die, and the next server starts only after that. */
#include "gateway/private_redis.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system/child.h"
#include "base/system/log.h"
#include "base/text.h"
#include "gateway/erasure.h"

#define ERROR_CODE "private_redis_failed"
#define SOCKET_NAME "redis.sock"
#define LOG_NAME "redis.log"
#define TEMPORARY_PREFIX "temp-rewriteaof-"

enum {
    WAIT_STEP_MS = 5,
    GATEWAY_LOCK_WAIT_MS = 1000, /* kill(2) returns before its victim has let go */
    SERVER_LOCK_WAIT_MS = 10000,
    STOP_WAIT_MS = 5000,
    LOG_TAIL_BYTES = 768,
};

struct private_redis {
    char *directory;
    char *url;
    struct redis_address address;
    struct erasure *erasure;
    int directory_fd;
    int gateway_lock_fd;
    int server_lock_fd;
    int log_fd;

    pid_t pid; /* 0 when there is no child to wait for */
    uv_signal_t child_signal;
    void (*exited)(void *context);
    void *context;
};

/* Like mkdir -p. A failure shows in the last step, whose errno is kept. */
static bool make_directory(const char *directory)
{
    char *parent = memory_copy_string(directory);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(parent, 0700);
        *slash = '/';
    }
    free(parent);
    return mkdir(directory, 0700) == 0 || errno == EEXIST;
}

static bool open_file(const struct private_redis *server, const char *name, int *fd)
{
    *fd = openat(server->directory_fd, name, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return *fd >= 0;
}

static bool open_directory(struct private_redis *server, const char *directory, struct error *error)
{
    if (make_directory(directory) && (server->directory = realpath(directory, NULL)) &&
        (server->directory_fd = open(server->directory, O_DIRECTORY | O_CLOEXEC)) >= 0 &&
        open_file(server, "gateway.lock", &server->gateway_lock_fd) &&
        open_file(server, "redis.lock", &server->server_lock_fd) &&
        open_file(server, LOG_NAME, &server->log_fd))
        return true;
    error_set(error, ERROR_CODE, "cannot use the data folder (%s); choose another with --data: %s",
              strerror(errno), directory);
    return false;
}

static void close_directory(struct private_redis *server)
{
    int fds[] = {server->log_fd, server->server_lock_fd, server->gateway_lock_fd,
                 server->directory_fd};
    for (size_t index = 0; index < COUNT_OF(fds); index++)
        if (fds[index] >= 0)
            close(fds[index]);
    free(server->directory);
    free(server->url);
}

static bool lock(const struct private_redis *server, int fd, int wait_ms, const char *if_held,
                 struct error *error)
{
    for (int waited_ms = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; waited_ms += WAIT_STEP_MS) {
        if (errno != EWOULDBLOCK)
            return error_set(error, ERROR_CODE, "cannot lock the data folder (%s): %s",
                             strerror(errno), server->directory);
        if (waited_ms >= wait_ms)
            return error_set(error, ERROR_CODE, "%s: %s", if_held, server->directory);
        uv_sleep(WAIT_STEP_MS);
    }
    return true;
}

static bool lock_directory(const struct private_redis *server, struct error *error)
{
    return lock(server, server->gateway_lock_fd, GATEWAY_LOCK_WAIT_MS,
                "another gateway is using the data folder; stop it, choose another folder with "
                "--data, or give both one Redis with --redis",
                error) &&
           lock(server, server->server_lock_fd, SERVER_LOCK_WAIT_MS,
                "an earlier redis-server is still using the data folder; stop it first", error);
}

/* A rewrite that was killed leaves its copy of the data, which no server would ever remove. */
static bool remove_temporary_files(const struct private_redis *server, struct error *error)
{
    DIR *directory = opendir(server->directory);
    if (!directory)
        return error_set(error, ERROR_CODE, "cannot list the data folder (%s): %s", strerror(errno),
                         server->directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0)
            unlinkat(server->directory_fd, entry->d_name, 0);
    }
    closedir(directory);
    return true;
}

/* A socket's path holds about 100 bytes. A folder beyond that is named by our descriptor. */
static void make_address(struct private_redis *server)
{
    struct buffer url = {0};
    buffer_append_string(&url, "unix://");
    text_percent_encode(&url, server->directory, "/-._");
    buffer_append_string(&url, "/" SOCKET_NAME);

    struct error error;
    if (!redis_address_parse(&server->address, url.data, &error)) {
        buffer_truncate(&url, 0);
        buffer_format(&url, "unix:///proc/self/fd/%d/" SOCKET_NAME, server->directory_fd);
        redis_address_parse(&server->address, url.data, &error);
    }
    server->url = buffer_take(&url);
}

static bool prepare_child(const void *context)
{
    const struct private_redis *server = context;
    umask(0077);
    return ftruncate(server->log_fd, 0) == 0 && fcntl(server->server_lock_fd, F_SETFD, 0) == 0;
}

static bool spawn(struct private_redis *server, struct error *error)
{
    /* clang-format off */
    char *arguments[] = {
        "redis-server",
        "--dir", server->directory,
        "--port", "0",
        "--unixsocket", SOCKET_NAME,
        "--unixsocketperm", "600",
        "--appendonly", "yes",
        "--appendfsync", "always",
        "--aof-use-rdb-preamble", "no", /* a snapshot keeps the bytes of a stream's deleted entries */
        "--save", "",
        "--loglevel", "warning",
        NULL,
    };
    /* clang-format on */

    /* Our secrets stay with us, and newer servers refuse a locale that is not installed. */
    char *environment[] = {"LC_ALL=C", NULL};

    /* The SIGKILL that it gets if we die loses nothing that was acknowledged. */
    struct child_settings child = {arguments,
                                   environment,
                                   {STDIN_FILENO, server->log_fd, server->log_fd},
                                   prepare_child,
                                   server};
    int failure = child_start(&child, &server->pid);
    if (failure == 0)
        return true;
    return error_set(error, ERROR_CODE,
                     "cannot run redis-server (%s); install it (on Debian or Ubuntu: apt install "
                     "redis-server), or name a running Redis with --redis URL",
                     failure == ENOENT ? "it is not on the PATH" : strerror(failure));
}

/* When Redis gives up, its last line says why. */
static void log_last_line(const struct private_redis *server)
{
    char tail[LOG_TAIL_BYTES + 1] = {0};
    off_t size = lseek(server->log_fd, 0, SEEK_END);
    off_t start = size > LOG_TAIL_BYTES ? size - LOG_TAIL_BYTES : 0;
    ssize_t length = pread(server->log_fd, tail, LOG_TAIL_BYTES, start);
    while (length > 0 && tail[length - 1] == '\n')
        tail[--length] = '\0';
    const char *newline = strrchr(tail, '\n');
    if (length > 0)
        log_warning("redis-server said: %s", newline ? newline + 1 : tail);
}

static void on_child_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct private_redis *server = handle->data;
    int status;
    if (!server->pid || waitpid(server->pid, &status, WNOHANG) != server->pid)
        return;
    server->pid = 0;

    bool killed = WIFSIGNALED(status);
    log_warning("redis-server %s %d; its log is %s/" LOG_NAME,
                killed ? "was killed by signal" : "exited with status",
                killed ? WTERMSIG(status) : WEXITSTATUS(status), server->directory);
    if (!killed && WEXITSTATUS(status) != 0)
        log_last_line(server);
    server->exited(server->context);
}

struct private_redis *private_redis_start(uv_loop_t *loop, const char *directory,
                                          void (*exited)(void *context), void *context,
                                          struct error *error)
{
    struct private_redis *server = memory_allocate(sizeof *server);
    server->directory_fd = server->gateway_lock_fd = server->server_lock_fd = server->log_fd = -1;
    server->exited = exited;
    server->context = context;
    if (!open_directory(server, directory, error) || !lock_directory(server, error) ||
        !remove_temporary_files(server, error) || !spawn(server, error)) {
        close_directory(server);
        free(server);
        return NULL;
    }
    make_address(server);
    server->erasure = erasure_start(loop, &server->address);

    uv_signal_init(loop, &server->child_signal);
    server->child_signal.data = server;
    uv_signal_start(&server->child_signal, on_child_signal, SIGCHLD);

    /* The server may have ended before anyone was listening. */
    raise(SIGCHLD);
    return server;
}

const char *private_redis_url(const struct private_redis *server)
{
    return server->url;
}

const char *private_redis_directory(const struct private_redis *server)
{
    return server->directory;
}

static void terminate(pid_t pid)
{
    kill(pid, SIGTERM);
    for (int waited_ms = 0; waited_ms < STOP_WAIT_MS; waited_ms += WAIT_STEP_MS) {
        if (waitpid(pid, NULL, WNOHANG) != 0)
            return;
        uv_sleep(WAIT_STEP_MS);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void private_redis_stop(struct private_redis *server)
{
    if (server->pid) {
        erasure_finish(server->erasure);
        terminate(server->pid);
    }
    erasure_stop(server->erasure);
    redis_address_free(&server->address);
    close_directory(server);
    uv_close((uv_handle_t *)&server->child_signal, on_closed);
}
