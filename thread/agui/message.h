/* One AG-UI message. Its strings are text (base/text.h) and it owns all that it points to. */
#pragma once

#include "base/json/json.h"
#include "base/list.h"

enum {
    MESSAGE_CALLS_MAX = 1024,
    MESSAGE_TIME_BYTES = sizeof "2026-01-31T09:30:00.000Z",
};

/* The member of `metadata` that says why an answer is not whole. */
#define MESSAGE_CUT_KEY "agui-gateway.cut"

enum message_role {
    ROLE_SYSTEM,
    ROLE_DEVELOPER,
    ROLE_USER,
    ROLE_ASSISTANT,
    ROLE_TOOL,
    ROLE_REASONING,
    ROLE_ACTIVITY,
};

struct tool_call {
    char *id;
    char *name;
    struct buffer arguments; /* as the model wrote them, so not always JSON */
    cJSON *extra;            /* optional members that only travel, such as `metadata` */
    cJSON *provider_data;    /* what the provider wants back with this call; clients never see it */
    bool open;               /* its arguments are still arriving */
    bool restarted;          /* its next delta replaces them, as it does in the reference client */
};

struct message {
    char *id;
    enum message_role role;
    bool has_text;        /* `content` is a string, which may be empty */
    struct buffer text;   /* that string */
    cJSON *parts;         /* or else `content` as an array of parts, or an activity's object */
    struct list calls;    /* struct tool_call, of an assistant */
    char *tool_call_id;   /* of a tool result */
    cJSON *extra;         /* optional members that only travel, such as `name` and `metadata` */
    cJSON *provider_data; /* of an assistant, as for a call */
    bool open;            /* its text is still arriving */
    bool drafted;         /* it belongs to its transcript's draft */

    /* These are no part of any form, nor of equality. */
    char created_at[MESSAGE_TIME_BYTES]; /* of the record that first had it, or empty */
    int64_t offset;     /* of the record that brought it into the conversation, or 0 */
    cJSON *state_patch; /* for one that a fork began with, see core/tree/point_state.h; or NULL */
};

enum message_form {
    MESSAGE_SHOWN,   /* as clients send and see it */
    MESSAGE_STORED,  /* with provider data */
    MESSAGE_BLANKED, /* as shown, but with the open text and arguments empty */
};

const char *message_role_name(enum message_role role);
bool message_role_parse(const char *name, enum message_role *role);

/* `text` may be NULL, for a message without content. */
struct message *message_create(const char *id, enum message_role role, const char *text);
struct tool_call *message_add_call(struct message *message, const char *id, const char *name);
void message_remove_call(struct message *message, struct tool_call *call);
struct message *message_copy(const struct message *message);
void message_free(struct message *message);

/* Searches from the end. Returns NULL if none has that id. */
struct message *message_list_find(const struct list *messages, const char *id);

/* Frees the messages and leaves the list empty. */
void message_list_free(struct list *messages);

/* Unknown members are dropped, and null stands for an absent optional one. Returns NULL with the
 * code `invalid_request` and a message that starts with the path of the member at fault. */
struct message *message_parse(const cJSON *json, enum message_form form, struct error *error);
cJSON *message_to_json(const struct message *message, enum message_form form);

/* These append what message_to_json() gives, without building it, and a JSON array of that. */
void message_write(struct buffer *output, const struct message *message, enum message_form form);

/* The same, with its parts as json_write_pieces() writes them. */
void message_write_pieces(struct list *pieces, struct buffer *output, const struct message *message,
                          enum message_form form);
void message_list_write(struct buffer *output, const struct list *messages, enum message_form form);

/* Appends it as it is shown, with `createdAt`, which is `latest_time` if no record has it yet. That
 * is not AG-UI, so it is for no event and no agent. */
void message_write_dated(struct buffer *output, const struct message *message,
                         const char *latest_time);

/* About the size of its JSON as it is shown; see json_estimate_bytes(). */
size_t message_estimate_bytes(const struct message *message);

/* The first compares all that clients see. To the second, a file's URL stands for that file. */
bool message_equal(const struct message *left, const struct message *right);
bool message_same_content(const struct message *left, const struct message *right);

/* Appends the message's text, or that of its text parts with a line break between them. */
void message_append_text(const struct message *message, struct buffer *text);

/* Get and set MESSAGE_CUT_KEY. Setting copies `cut`, and does nothing for NULL. */
const cJSON *message_cut(const struct message *message);
void message_set_cut(struct message *message, const cJSON *cut);

/* The JSON that a call's tool is given, borrowed. */
const char *message_call_arguments(const struct tool_call *call);

/* Whether its role is system or developer. */
bool message_is_instruction(const struct message *message);

/* Whether it is reasoning or activity, which no one has said. */
bool message_is_aside(const struct message *message);
