#include "effect/tool/mcp/mcp_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/child.h"

enum {
    STOP_STEP_MS = 1000,
    DIAGNOSTIC_BYTES_MAX = 16 * 1024,
    READ_BYTES = 16 * 1024,

    /* The three standard streams come first. */
    LIFELINE = 3,
    PIPE_COUNT = 4,
};

struct mcp_process {
    struct mcp_process_listener listener;
    pid_t pid; /* also of its group; 0 once it has been waited for */
    int lifeline_fd;
    uv_pipe_t streams[LIFELINE];
    struct buffer lines[LIFELINE]; /* unfinished */
    int open_output_count;
    uv_signal_t child_signal;
    uv_timer_t timer;
    int open_handle_count;
    int next_signal; /* 0 until it is being stopped */
    char *cause;
    char block[READ_BYTES];
};

struct line_write {
    uv_write_t request;
    char *bytes;
    int64_t ticket;
};

struct preparation {
    const char *directory;
    int lifeline_fd;
};

static void on_closed(uv_handle_t *handle)
{
    struct mcp_process *process = handle->data;
    if (--process->open_handle_count)
        return;
    process->listener.ended(process->listener.context, process->cause);
    for (size_t index = 0; index < COUNT_OF(process->lines); index++)
        buffer_free(&process->lines[index]);
    close(process->lifeline_fd);
    free(process->cause);
    free(process);
}

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void close_handles(struct mcp_process *process)
{
    for (size_t index = 0; index < COUNT_OF(process->streams); index++)
        close_handle(&process->streams[index]);
    close_handle(&process->child_signal);
    close_handle(&process->timer);
}

/* After the exit it only bounds the wait for output, which a runaway descendant may hold open. */
static void on_stop_step(uv_timer_t *timer)
{
    struct mcp_process *process = timer->data;
    if (process->pid)
        kill(-process->pid, process->next_signal);
    else
        close_handles(process);
    process->next_signal = SIGKILL;
}

void mcp_process_stop(struct mcp_process *process)
{
    if (process->next_signal)
        return;
    process->next_signal = SIGTERM;
    close_handle(&process->streams[STDIN_FILENO]);
    uv_timer_start(&process->timer, on_stop_step, STOP_STEP_MS, STOP_STEP_MS);
}

static void on_child_signal(uv_signal_t *handle, int number __attribute__((unused)))
{
    struct mcp_process *process = handle->data;
    siginfo_t end = {0};
    if (!process->pid || waitid(P_PID, (id_t)process->pid, &end, WEXITED | WNOHANG | WNOWAIT) ||
        !end.si_pid)
        return;
    /* Until it is waited for, its number cannot be another group's. */
    kill(-process->pid, SIGKILL);
    waitpid(process->pid, NULL, 0);
    process->pid = 0;
    if (!process->cause)
        process->cause = memory_format(
            "%s %d", end.si_code == CLD_EXITED ? "exited with status" : "was killed by signal",
            end.si_status);
    mcp_process_stop(process);
    if (!process->open_output_count)
        close_handles(process);
}

static void end_line(struct mcp_process *process, int fd)
{
    const struct mcp_process_listener *listener = &process->listener;
    struct buffer *line = &process->lines[fd];
    if (line->length)
        (fd == STDOUT_FILENO ? listener->output : listener->diagnostic)(listener->context, line);
    buffer_free(line);
}

static void close_output(struct mcp_process *process, int fd)
{
    close_handle(&process->streams[fd]);
    if (fd == STDOUT_FILENO)
        mcp_process_stop(process);
    if (!--process->open_output_count && !process->pid)
        close_handles(process);
}

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *block)
{
    struct mcp_process *process = stream->data;
    int fd = (int)((uv_pipe_t *)stream - process->streams);
    struct buffer *line = &process->lines[fd];
    if (length < 0) {
        end_line(process, fd);
        close_output(process, fd);
        return;
    }
    for (const char *cursor = block->base, *end = cursor + length; cursor < end;) {
        const char *feed = memchr(cursor, '\n', (size_t)(end - cursor));
        buffer_append(line, cursor, (size_t)((feed ? feed : end) - cursor));
        if (fd == STDERR_FILENO) {
            buffer_truncate(line, MIN(line->length, DIAGNOSTIC_BYTES_MAX));
        } else if (line->length > (size_t)limits.model_event_bytes) {
            memory_replace_string(&process->cause,
                                  "was stopped for a message past limits.modelEventSize");
            close_output(process, fd);
            return;
        }
        if (feed)
            end_line(process, fd);
        cursor = feed ? feed + 1 : end;
    }
}

static void lend_block(uv_handle_t *handle, size_t wanted __attribute__((unused)), uv_buf_t *block)
{
    struct mcp_process *process = handle->data;
    *block = uv_buf_init(process->block, sizeof process->block);
}

static void on_written(uv_write_t *request, int status)
{
    struct line_write *write = (struct line_write *)request;
    struct mcp_process *process = request->handle->data;
    if (status < 0)
        mcp_process_stop(process);
    process->listener.written(process->listener.context, write->ticket, status == 0);
    free(write->bytes);
    free(write);
}

bool mcp_process_write(struct mcp_process *process, struct buffer *line, int64_t ticket)
{
    uv_stream_t *input = (uv_stream_t *)&process->streams[STDIN_FILENO];
    /* It has stopped reading, and what it has not read is held in our memory. */
    if (uv_stream_get_write_queue_size(input) > (size_t)limits.backlog_bytes)
        mcp_process_stop(process);
    uv_buf_t bytes = uv_buf_init(line->data, (unsigned)line->length);
    struct line_write *write = memory_allocate(sizeof *write);
    write->bytes = buffer_take(line);
    write->ticket = ticket;
    if (!process->next_signal && uv_write(&write->request, input, &bytes, 1, on_written) == 0)
        return true;
    free(write->bytes);
    free(write);
    return false;
}

/* The signal for a parent's death reaches only the child, which is often a launcher such as npx.
 * So the child keeps a pipe that has the kernel kill its whole group when our end closes. */
static bool prepare_child(const void *context)
{
    const struct preparation *preparation = context;
    int fd = preparation->lifeline_fd;
    fcntl(fd, F_SETFD, 0);
    if (fcntl(fd, F_SETOWN, -getpid()) == 0 && fcntl(fd, F_SETSIG, SIGKILL) == 0)
        fcntl(fd, F_SETFL, O_ASYNC);
    return !preparation->directory || chdir(preparation->directory) == 0;
}

/* The array ends in NULL, and belongs to the caller with its strings. */
static char **build_environment(const cJSON *configured)
{
    static const char *const inherited[] = {"HOME", "LANG",   "LOGNAME", "PATH", "SHELL",
                                            "TERM", "TMPDIR", "TZ",      "USER"};
    size_t count = 0;
    char **environment = memory_allocate(
        (COUNT_OF(inherited) + (size_t)cJSON_GetArraySize(configured) + 1) * sizeof(char *));
    for (size_t index = 0; index < COUNT_OF(inherited); index++) {
        const char *value = getenv(inherited[index]);
        if (value && !json_member(configured, inherited[index]))
            environment[count++] = memory_format("%s=%s", inherited[index], value);
    }
    JSON_EACH (variable, configured)
        environment[count++] = memory_format("%s=%s", variable->string, variable->valuestring);
    return environment;
}

/* Returns 0 or an errno. */
static int spawn(const struct mcp_settings *settings, const int theirs[PIPE_COUNT], pid_t *pid)
{
    size_t count = 0;
    char **arguments =
        memory_allocate(((size_t)cJSON_GetArraySize(settings->command) + 1) * sizeof(char *));
    JSON_EACH (argument, settings->command)
        arguments[count++] = argument->valuestring;
    char **environment = build_environment(settings->environment);
    struct preparation preparation = {settings->directory, theirs[LIFELINE]};
    struct child_settings child = {
        arguments, environment, {theirs[0], theirs[1], theirs[2]}, prepare_child, &preparation};
    int failure = child_start(&child, pid);
    for (char **variable = environment; *variable; variable++)
        free(*variable);
    free(environment);
    free(arguments);
    return failure;
}

/* Returns 0 and leaves our ends of the pipes open, or returns an errno. */
static int spawn_with_pipes(const struct mcp_settings *settings, int ours[PIPE_COUNT], pid_t *pid)
{
    int theirs[PIPE_COUNT];
    int count = 0;
    for (int ends[2]; count < PIPE_COUNT && pipe2(ends, O_CLOEXEC) == 0; count++) {
        bool is_ours_to_write = count == STDIN_FILENO || count == LIFELINE;
        ours[count] = ends[is_ours_to_write];
        theirs[count] = ends[!is_ours_to_write];
    }
    int failure = count < PIPE_COUNT ? errno : spawn(settings, theirs, pid);
    while (count--) {
        close(theirs[count]);
        if (failure)
            close(ours[count]);
    }
    return failure;
}

struct mcp_process *mcp_process_start(uv_loop_t *loop, const struct mcp_settings *settings,
                                      struct mcp_process_listener listener, struct error *error)
{
    int fds[PIPE_COUNT] = {0};
    pid_t pid = 0;
    int failure = spawn_with_pipes(settings, fds, &pid);
    if (failure) {
        error_set(error, "spawn_failed", "The server's command could not be run%s: %s.",
                  settings->directory ? " in its cwd" : "", strerror(failure));
        return NULL;
    }
    struct mcp_process *process = memory_allocate(sizeof *process);
    process->listener = listener;
    process->pid = pid;
    process->lifeline_fd = fds[LIFELINE];
    for (int fd = 0; fd < LIFELINE; fd++) {
        uv_pipe_t *stream = &process->streams[fd];
        uv_pipe_init(loop, stream, false);
        stream->data = process;
        uv_pipe_open(stream, fds[fd]);
        if (fd != STDIN_FILENO && uv_read_start((uv_stream_t *)stream, lend_block, on_read) == 0)
            process->open_output_count++;
    }
    uv_timer_init(loop, &process->timer);
    uv_signal_init(loop, &process->child_signal);
    process->timer.data = process->child_signal.data = process;
    process->open_handle_count = LIFELINE + 2;
    uv_signal_start(&process->child_signal, on_child_signal, SIGCHLD);

    /* It may have ended before anyone was listening. */
    raise(SIGCHLD);
    return process;
}
