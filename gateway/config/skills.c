#include "gateway/config/skills.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/document.h"
#include "gateway/config/file.h"
#include "gateway/config/policy.h"
#include "tool/skill_files.h"
#include "tool/skill_tool.h"

enum {
    SKILLS_MAX = 500,
    NAME_BYTES_MAX = 64,
    DESCRIPTION_CHARACTERS_MAX = 1024,
};

static const char blanks[] = " \t\r\n";

struct catalogue {
    const char *root;
    const char *folder; /* of the skill that is being read */
    cJSON *names;
    struct buffer lines;
};

static bool read_name(const struct config_node *node, void *target, struct error *error)
{
    struct catalogue *catalogue = target;
    const char *name = "";
    if (!config_read_text(node, &name, error))
        return false;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (!length || length > NAME_BYTES_MAX || name[length] || name[0] == '-' ||
        name[length - 1] == '-' || strstr(name, "--"))
        return config_node_fail(node, error,
                                "must be 1 to %d lowercase letters and digits, with single hyphens "
                                "between them",
                                NAME_BYTES_MAX);
    if (!text_equal(name, catalogue->folder))
        return config_node_fail(node, error, "must be the name of the skill's folder");
    json_append(catalogue->names, cJSON_CreateString(name));
    buffer_format(&catalogue->lines, "\n- %s:", name);
    return true;
}

static bool read_description(const struct config_node *node, void *target, struct error *error)
{
    struct catalogue *catalogue = target;
    const char *text = "";
    if (!config_read_text(node, &text, error))
        return false;
    text += strspn(text, blanks);
    size_t count = 0;
    while (*text) {
        buffer_append_byte(&catalogue->lines, ' ');
        for (count += count > 0; *text && !strchr(blanks, *text); count++)
            text_append_character(&catalogue->lines, text_next(&text));
        text += strspn(text, blanks);
    }
    return (count && count <= DESCRIPTION_CHARACTERS_MAX) ||
           config_node_fail(node, error, "must be 1 to %d characters", DESCRIPTION_CHARACTERS_MAX);
}

/* Other keys are allowed, since skills are written for many programs. */
static bool read_front_matter(struct catalogue *catalogue, const char *file, const char *contents,
                              struct error *error)
{
    static const struct setting keys[] = {
        {"name", read_name, 0, true},
        {"description", read_description, 0, true},
        {0},
    };
    size_t length = 0;
    if (!skill_files_split(contents, &length))
        return error_set(error, "invalid_configuration",
                         "%s: must start with front matter between two lines of ---", file);
    struct config_node *front = config_document_parse(file, contents, length, error);
    bool valid = front && setting_apply(front, keys, catalogue, error);
    config_node_free(front);
    return valid;
}

static bool read_entry(struct catalogue *catalogue, const char *folder, struct error *error)
{
    char *file = memory_format("%s/%s/" SKILL_MAIN_FILE, catalogue->root, folder);
    struct stat status;
    struct buffer contents = {0};
    bool valid = true;
    catalogue->folder = folder;
    if (folder[0] != '.' && (lstat(file, &status) == 0 || (errno != ENOENT && errno != ENOTDIR)))
        valid = skill_files_read(&contents, catalogue->root, folder, SKILL_MAIN_FILE,
                                 CONFIG_FILE_BYTES_MAX, error)
                    ? read_front_matter(catalogue, file, buffer_string(&contents), error)
                    : error_prefix(error, "%s/%s/", catalogue->root, folder);
    buffer_free(&contents);
    free(file);
    return valid;
}

/* In the order of their names, so that every node writes the same prompt. */
static bool read_catalogue(struct catalogue *catalogue, struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(catalogue->root, &entries, NULL, alphasort);
    if (count < 0)
        return error_set(error, "invalid_configuration", "cannot open the folder: %s",
                         strerror(errno));
    bool valid = true;
    for (int index = 0; index < count; index++) {
        valid = valid && read_entry(catalogue, entries[index]->d_name, error);
        free(entries[index]);
    }
    free(entries);
    int skill_count = cJSON_GetArraySize(catalogue->names);
    return valid &&
           ((skill_count && skill_count <= SKILLS_MAX) ||
            error_set(error, "invalid_configuration",
                      "must hold 1 to %d folders that each have a " SKILL_MAIN_FILE, SKILLS_MAX));
}

static cJSON *add_argument(cJSON *parameters, const char *name, const char *description)
{
    cJSON *argument = cJSON_AddObjectToObject((cJSON *)json_get(parameters, "properties"), name);
    json_set_string(argument, "type", "string");
    json_set_string(argument, "description", description);
    json_append((cJSON *)json_get(parameters, "required"), cJSON_CreateString(name));
    return argument;
}

static bool add_tools(const struct config_node *node, const struct catalogue *catalogue,
                      struct list *tools, struct error *error)
{
    cJSON *parameters = cJSON_CreateObject();
    json_set_string(parameters, "type", "object");
    json_set(parameters, "properties", cJSON_CreateObject());
    json_set(parameters, "required", cJSON_CreateArray());
    json_set_copy(add_argument(parameters, "name", "The skill's name."), "enum", catalogue->names);
    if (!config_tool_add(node, tools, "load_skill", "Load the instructions of a skill.",
                         json_copy(parameters), skill_tool_create(SKILL_TOOL_LOAD, catalogue->root),
                         error)) {
        json_free(parameters);
        return false;
    }
    add_argument(parameters, "path", "From the skill's folder, such as references/forms.md.");
    return config_tool_add(node, tools, "read_skill_file", "Read a text file of a skill.",
                           parameters, skill_tool_create(SKILL_TOOL_READ, catalogue->root), error);
}

bool config_read_skills(const struct config_node *node, void *field, struct error *error)
{
    struct agent *agent = field;
    struct catalogue catalogue = {0};
    if (!config_read_text(node, &catalogue.root, error))
        return false;
    catalogue.names = cJSON_CreateArray();
    if (agent->instructions && agent->instructions[0])
        buffer_format(&catalogue.lines, "%s\n\n", agent->instructions);
    buffer_append_string(&catalogue.lines,
                         "You have the skills below. When a task fits one, call load_skill before "
                         "you act, and follow what it says.");
    bool valid = read_catalogue(&catalogue, error)
                     ? add_tools(node, &catalogue, &agent->tools, error)
                     : config_node_fail(node, error, "%s", error->message);
    free(agent->instructions);
    agent->instructions = buffer_take(&catalogue.lines);
    json_free(catalogue.names);
    return valid;
}
