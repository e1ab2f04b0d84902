#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"

static void write_line(const char *level, const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);

    struct buffer line = {0};
    buffer_format(&line, "agui-gateway: %s", level);
    for (const char *byte = message; *byte; byte++) {
        if ((unsigned char)*byte < ' ' || *byte == 0x7F)
            buffer_format(&line, "\\x%02x", *byte);
        else
            buffer_append_byte(&line, *byte);
    }
    buffer_append_byte(&line, '\n');
    fputs(line.data, stderr);
    buffer_free(&line);
}

void log_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("warning: ", format, arguments);
    va_end(arguments);
}
