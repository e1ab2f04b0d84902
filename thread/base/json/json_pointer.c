#include "base/json/json_pointer.h"

const char *json_pointer_next(const char *pointer, struct buffer *token)
{
    buffer_truncate(token, 0);
    for (pointer++; *pointer && *pointer != '/'; pointer++) {
        if (pointer[0] == '~' && (pointer[1] == '0' || pointer[1] == '1'))
            buffer_append_string(token, *++pointer == '0' ? "~" : "/");
        else
            buffer_append_byte(token, *pointer);
    }
    return pointer;
}
