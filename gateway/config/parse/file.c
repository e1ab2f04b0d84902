#include "gateway/config/parse/file.h"

#include <errno.h>
#include <stdio.h>

int config_file_read(struct buffer *contents, const char *file)
{
    FILE *stream = fopen(file, "rbe");
    if (!stream)
        return errno;
    char block[4096];
    while (!feof(stream) && !ferror(stream) && contents->length <= CONFIG_FILE_BYTES_MAX)
        buffer_append(contents, block, fread(block, 1, sizeof block, stream));
    int cause = ferror(stream) ? errno : 0;
    fclose(stream);
    return contents->length > CONFIG_FILE_BYTES_MAX ? EFBIG : cause;
}
