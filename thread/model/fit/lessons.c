#include "model/fit/lessons.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/memory.h"

enum {
    LESSONS_MAX = 1024
};

static void free_lesson(void *lesson)
{
    free(((struct lesson *)lesson)->cause);
    free(lesson);
}

const struct lesson *lessons_find(const struct lessons *lessons, uint64_t subject)
{
    struct buffer key = {0};
    buffer_append_hexadecimal(&key, subject);
    const struct lesson *lesson = table_get(&lessons->subjects, key.data);
    buffer_free(&key);
    return lesson;
}

void lessons_add(struct lessons *lessons, uint64_t subject, struct concessions concessions,
                 const char *cause)
{
    if (lessons->subjects.count == LESSONS_MAX)
        lessons_free(lessons);
    struct buffer key = {0};
    buffer_append_hexadecimal(&key, subject);
    struct lesson *lesson = table_get(&lessons->subjects, key.data);
    if (!lesson) {
        lesson = memory_allocate(sizeof *lesson);
        table_put(&lessons->subjects, key.data, lesson);
    }
    lesson->concessions = concessions;
    memory_replace_string(&lesson->cause, cause);
    buffer_free(&key);
}

void lessons_free(struct lessons *lessons)
{
    table_free_all(&lessons->subjects, free_lesson);
}
