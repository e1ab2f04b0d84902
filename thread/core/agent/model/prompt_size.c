#include "core/agent/model/prompt_size.h"

#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/charset.h"
#include "base/text.h"

enum {
    MEDIA_BYTES = 4096, /* what a picture, a sound or a link counts for, whatever it takes */
    PDF_BYTES_PER_TEXT = 8,
    PIECE_BYTES_MIN = 128, /* room for the words that say what was left out */
    PIECE_BYTES_USEFUL = 512,
};

static bool starts_with(const char *text, const char *start)
{
    return text && strncasecmp(text, start, strlen(start)) == 0;
}

/* An attachment's bytes, if it has them. The type may have parameters, and more behind those. */
struct file {
    const char *media_type;
    const char *base64;
};

static struct file file_of(const cJSON *part)
{
    const cJSON *source = json_get(part, "source");
    const char *value = json_get_string(source, "value");
    const char *comma = starts_with(value, "data:") ? strchr(value, ',') : NULL;
    if (comma)
        return (struct file){value + strlen("data:"), comma + 1};
    bool is_inline = text_equal(json_get_string(source, "type"), "data");
    return (struct file){json_get_string(source, "mimeType"), is_inline ? value : NULL};
}

static bool may_be_text(struct file file)
{
    static const char *const others[] = {"image/", "audio/", "video/", "application/pdf", NULL};
    for (const char *const *other = others; *other; other++) {
        if (starts_with(file.media_type, *other))
            return file.base64 && starts_with(file.media_type, "image/svg");
    }
    return file.base64 != NULL;
}

static size_t size_of_part(const cJSON *part)
{
    if (json_get_string(part, "text"))
        return strlen(json_get_string(part, "text"));
    struct file file = file_of(part);
    size_t bytes = file.base64 ? strlen(file.base64) / 4 * 3 : 0;
    if (may_be_text(file))
        return bytes;
    return MEDIA_BYTES +
           (starts_with(file.media_type, "application/pdf") ? bytes / PDF_BYTES_PER_TEXT : 0);
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* The size that it would have if no piece of it were larger than `piece_bytes`. */
static size_t size_within(const struct message *message, size_t piece_bytes)
{
    if (message->role != ROLE_USER && message->role != ROLE_ASSISTANT && message->role != ROLE_TOOL)
        return 0;
    size_t bytes = smaller(message->text.length, piece_bytes);
    JSON_EACH (part, message->parts)
        bytes += smaller(size_of_part(part), piece_bytes);
    LIST_EACH (const struct tool_call, call, &message->calls)
        bytes += smaller(call->arguments.length, piece_bytes);
    return bytes;
}

size_t prompt_size_of_message(const struct message *message)
{
    return size_within(message, SIZE_MAX);
}

static size_t total_within(const struct prompt *prompt, size_t piece_bytes)
{
    size_t bytes = smaller(prompt->system.length - prompt->stable_bytes, piece_bytes);
    LIST_EACH (const struct message, message, &prompt->messages)
        bytes += size_within(message, piece_bytes);
    return bytes;
}

size_t prompt_size(const struct prompt *prompt)
{
    return total_within(prompt, SIZE_MAX);
}

void prompt_size_write_text(struct buffer *text, const char *whole, size_t limit_bytes)
{
    size_t length = strlen(whole);
    if (length <= limit_bytes) {
        buffer_append(text, whole, length);
        return;
    }
    size_t kept = limit_bytes - PIECE_BYTES_MIN / 2;
    size_t head = text_fit(whole, kept - kept / 3), tail = length - kept / 3;
    while ((whole[tail] & 0xC0) == 0x80)
        tail++;
    buffer_append(text, whole, head);
    buffer_format(text, "\n[%zu bytes are left out here, for lack of room.]\n%s", tail - head,
                  whole + tail);
}

static bool read_text_file(struct buffer *text, struct file file)
{
    struct buffer bytes = {0};
    struct error error;
    bool is_text =
        may_be_text(file) && base64_decode(&bytes, file.base64) &&
        charset_decode(text, file.media_type, buffer_string(&bytes), bytes.length, &error) &&
        !strstr(buffer_string(text), "\xC0\x80");
    buffer_free(&bytes);
    return is_text;
}

void prompt_size_write_part(struct buffer *text, const cJSON *part, size_t limit_bytes)
{
    struct buffer decoded = {0};
    if (json_get_string(part, "text"))
        prompt_size_write_text(text, json_get_string(part, "text"), limit_bytes);
    else if (read_text_file(&decoded, file_of(part)))
        prompt_size_write_text(text, buffer_string(&decoded), limit_bytes);
    else
        buffer_format(text, "[An attachment (%s) is left out here.]",
                      json_get_string(part, "type"));
    buffer_free(&decoded);
}

static void cut_buffer(struct buffer *text, size_t start, size_t limit_bytes)
{
    struct buffer cut = {0};
    buffer_append(&cut, buffer_string(text), start);
    prompt_size_write_text(&cut, buffer_string(text) + start, limit_bytes);
    buffer_free(text);
    *text = cut;
}

static cJSON *cut_part(const cJSON *part, size_t piece_bytes)
{
    if (size_of_part(part) <= piece_bytes)
        return json_copy(part);
    struct buffer text = {0};
    prompt_size_write_part(&text, part, piece_bytes);
    cJSON *cut = cJSON_CreateObject();
    json_set_string(cut, "type", "text");
    json_set_string(cut, "text", buffer_string(&text));
    buffer_free(&text);
    return cut;
}

static struct message *cut_message(const struct message *message, size_t piece_bytes)
{
    struct message *cut = message_copy(message);
    cut_buffer(&cut->text, 0, piece_bytes);
    json_free(cut->parts);
    cut->parts = message->parts ? cJSON_CreateArray() : NULL;
    JSON_EACH (part, message->parts)
        json_append(cut->parts, cut_part(part, piece_bytes));
    LIST_EACH (struct tool_call, call, &cut->calls) {
        if (call->arguments.length <= piece_bytes)
            continue;
        buffer_free(&call->arguments);
        buffer_append_string(&call->arguments, "{\"note\":\"Left out, for lack of room.\"}");
    }
    return cut;
}

/* Keeps the newest exchanges that fit with some of each piece, and much of the last message. They
 * start at a question, so no call is parted from its result. */
static void drop_oldest(struct prompt *prompt, size_t limit_bytes)
{
    struct list *messages = &prompt->messages;
    size_t first = prompt->has_summary, bytes = total_within(prompt, PIECE_BYTES_USEFUL);
    size_t start = first;
    if (messages->count)
        bytes += smaller(prompt_size_of_message(list_last(messages)), limit_bytes / 2);
    for (size_t index = first; index < messages->count; index++) {
        const struct message *message = messages->items[index];
        start = message->role == ROLE_USER ? index : start;
        if (start == index && bytes + (start > first ? PIECE_BYTES_MIN : 0) <= limit_bytes)
            break;
        bytes -= size_within(message, PIECE_BYTES_USEFUL);
    }
    if (start == first)
        return;
    struct message *note =
        message_create("note", ROLE_USER, "[Earlier messages are left out, for lack of room.]");
    list_append(&prompt->repairs, note);
    messages->items[first++] = note;
    memmove(&messages->items[first], &messages->items[start],
            (messages->count - start) * sizeof *messages->items);
    messages->count -= start - first;
}

/* The largest size of a piece with which the whole fits. */
static size_t choose_piece_bytes(const struct prompt *prompt, size_t limit_bytes)
{
    size_t fitting = PIECE_BYTES_MIN;
    for (size_t failing = limit_bytes + 1; fitting + 1 < failing;) {
        size_t middle = fitting + (failing - fitting) / 2;
        if (total_within(prompt, middle) <= limit_bytes)
            fitting = middle;
        else
            failing = middle;
    }
    return fitting;
}

void prompt_size_limit(struct prompt *prompt, size_t limit_bytes)
{
    if (prompt_size(prompt) <= limit_bytes)
        return;
    drop_oldest(prompt, limit_bytes);
    size_t piece_bytes = choose_piece_bytes(prompt, limit_bytes);
    cut_buffer(&prompt->system, prompt->stable_bytes, piece_bytes);
    for (size_t index = 0; index < prompt->messages.count; index++) {
        const struct message *message = prompt->messages.items[index];
        if (size_within(message, piece_bytes) == prompt_size_of_message(message))
            continue;
        prompt->messages.items[index] = cut_message(message, piece_bytes);
        list_append(&prompt->repairs, prompt->messages.items[index]);
    }
}
