/* The JSON Schema, in draft 7, which editors know best. There a $ref hides whatever is beside it,
 * so one that needs company goes in an allOf. Functions that take a cJSON * take it over. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/parse/document.h"
#include "reference.h"

static const char heading[] =
    "{'$schema':'http://json-schema.org/draft-07/schema#','title':'agui-gateway configuration',"
    "'description':'For editors. `agui-gateway --config FILE --check` has the last word.',"
    "'$comment':'Written by ./dev reference from the tables in gateway/config.'}";

static const char first_definitions[] =
    "{'variable':{'description':'A value with ${NAME} or ${NAME:-default}, which comes from the "
    "environment.','type':'string','pattern':'\\\\$\\\\{[A-Za-z0-9_]+(\\\\}|:-)'}}";

static cJSON *describe(cJSON *definitions, const struct setting_type *type);

/* With ' for ". */
static cJSON *parse(const char *fragment)
{
    char *text = memory_copy_string(fragment);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error error;
    cJSON *json = json_parse_text(text, &error);
    if (!json)
        errx(1, "%s: %s", fragment, error.message);
    free(text);
    return json;
}

/* Returns the member, which is made if it is absent. */
static cJSON *member(cJSON *object, const char *key, cJSON *create(void))
{
    if (!json_member(object, key))
        json_set(object, key, create());
    return (cJSON *)json_member(object, key);
}

static cJSON *wrap_reference(cJSON *schema)
{
    if (!json_member(schema, "$ref"))
        return schema;
    cJSON *wrapper = cJSON_CreateObject();
    json_append(member(wrapper, "allOf", cJSON_CreateArray), schema);
    return wrapper;
}

static cJSON *overlay(cJSON *schema, cJSON *top)
{
    schema = wrap_reference(schema);
    JSON_EACH (keyword, top)
        json_set_copy(schema, keyword->string, keyword);
    json_free(top);
    return schema;
}

static cJSON *either(cJSON *first, cJSON *second)
{
    if (!json_member(first, "anyOf") || json_first(first)->next) {
        cJSON *wrapper = cJSON_CreateObject();
        json_append(member(wrapper, "anyOf", cJSON_CreateArray), first);
        first = wrapper;
    }
    json_append(member(first, "anyOf", cJSON_CreateArray), second);
    return first;
}

static cJSON *or_variable(cJSON *schema)
{
    return either(schema, parse("{'$ref':'#/definitions/variable'}"));
}

static cJSON *describe_range(const struct quantity_range *range)
{
    if (range->kind == QUANTITY_DURATION) {
        cJSON *period = parse("{'type':'string','pattern':'^0*[1-9][0-9]*(ms|s|m|h|d)$'}");
        return range->least ? period
                            : either(either(period, parse("{'const':0}")),
                                     parse("{'type':'string','pattern':'^0(ms|s|m|h|d)?$'}"));
    }
    cJSON *number = parse("{'type':'integer'}");
    json_set_integer(number, "minimum", range->least);
    json_set_integer(number, "maximum", range->most);
    return either(number, parse(range->kind == QUANTITY_SIZE
                                    ? "{'type':'string','pattern':'^[0-9]+(KiB|MiB)?$'}"
                                    : "{'type':'string','pattern':'^[0-9]+$'}"));
}

static cJSON *describe_choices(const struct setting_choice *choices)
{
    cJSON *schema = cJSON_CreateObject();
    for (const struct setting_choice *choice = choices; choice->name; choice++)
        json_append(member(schema, "enum", cJSON_CreateArray), cJSON_CreateString(choice->name));
    return schema;
}

/* Keeps the text of each link. */
static void append_unlinked(struct buffer *text, const char *markdown)
{
    for (const char *middle; (middle = strstr(markdown, "]("));) {
        const char *start = memrchr(markdown, '[', (size_t)(middle - markdown));
        const char *end = strchr(middle, ')');
        if (!start || !end)
            errx(1, "a link is broken in: %s", markdown);
        buffer_append(text, markdown, (size_t)(start - markdown));
        buffer_append(text, start + 1, (size_t)(middle - start - 1));
        markdown = end + 1;
    }
    buffer_append_string(text, markdown);
}

/* Returns NULL if the row has none that is a value. */
static cJSON *describe_default(const struct setting *row)
{
    struct quantity_text built_in =
        quantity_format(row->type->range.kind, row->built_in ? *row->built_in : 0);
    const char *text = row->built_in ? built_in.text : row->preset;
    if (!text || !text[0])
        return NULL;
    struct error error;
    struct config_node *node = config_document_parse(row->key, text, strlen(text), &error);
    if (!node)
        errx(1, "%s", error.message);
    cJSON *value = config_node_to_json(node);
    config_node_free(node);
    return value;
}

static cJSON *describe_row(cJSON *definitions, const struct setting *row)
{
    struct buffer markdown = {0}, text = {0};
    manual_write_help(&markdown, row);
    if (row->absent)
        buffer_format(&markdown, " Default: %s.", row->absent);
    if (row->consequence)
        buffer_format(&markdown, " Past it: %s.", row->consequence);
    append_unlinked(&text, buffer_string(&markdown));
    cJSON *schema = cJSON_CreateObject();
    json_set_string(schema, "description", text.data);
    json_set(schema, "default", describe_default(row));
    buffer_free(&markdown);
    buffer_free(&text);
    return overlay(schema, wrap_reference(describe(definitions, row->type)));
}

static cJSON *describe_selector(const struct setting_kind *kind)
{
    cJSON *schema = cJSON_CreateObject(), *name = cJSON_CreateObject();
    json_set_string(schema, "description", kind->help);
    json_set_string(name, "const", kind->name);
    return overlay(schema, or_variable(name));
}

static void require(cJSON *schema, const char *key)
{
    json_append(member(schema, "required", cJSON_CreateArray), cJSON_CreateString(key));
}

/* `kind` may be NULL. */
static cJSON *describe_keys(cJSON *definitions, const struct setting_type *type,
                            const struct setting_kind *kind)
{
    struct list rows = {0};
    setting_list(&rows, type->keys);
    if (kind)
        setting_list(&rows, kind->keys);
    cJSON *schema = parse("{'type':['object','null'],'additionalProperties':false}");
    cJSON *properties = cJSON_CreateObject();
    LIST_EACH (const struct setting, row, &rows) {
        bool selects = kind && text_equal(row->key, type->selector);
        json_set(properties, row->key,
                 selects ? describe_selector(kind) : describe_row(definitions, row));
        if (row->required || row->is_alternative)
            json_set_string(schema, "type", "object");
        if (row->required)
            require(schema, row->key);
        if (row->is_alternative) {
            cJSON *alternative = cJSON_CreateObject();
            require(alternative, row->key);
            json_append(member(schema, "oneOf", cJSON_CreateArray), alternative);
        }
        if (row->needs)
            json_set(member(schema, "dependencies", cJSON_CreateObject), row->key,
                     cJSON_CreateStringArray(&row->needs, 1));
    }
    json_set(schema, "properties", properties);
    list_free(&rows);
    return kind && kind->schema ? overlay(schema, parse(kind->schema)) : schema;
}

static cJSON *describe_form(cJSON *definitions, const struct setting_type *type)
{
    if (type->scalar)
        return or_variable(parse(type->scalar));
    if (type->range.most)
        return or_variable(describe_range(&type->range));
    if (type->choices)
        return or_variable(describe_choices(type->choices));
    if (type->base)
        return describe(definitions, type->base);
    if (type->keys && !type->kinds)
        return describe_keys(definitions, type, NULL);

    cJSON *schema = cJSON_CreateObject();
    for (const struct setting_kind *kind = type->kinds; kind && kind->name; kind++)
        json_append(member(schema, "anyOf", cJSON_CreateArray),
                    describe_keys(definitions, type, kind));
    if (type->items) {
        json_set_string(schema, "type", "array");
        json_set(schema, "items", describe(definitions, type->items));
    }
    if (type->values) {
        json_set(schema, "type", parse("['object','null']"));
        if (type->has_names)
            json_set(schema, "propertyNames", parse("{'pattern':'^[A-Za-z0-9_-]{1,64}$'}"));
        json_set(schema, "additionalProperties", describe(definitions, type->values));
    }
    return schema;
}

static cJSON *describe_in_place(cJSON *definitions, const struct setting_type *type)
{
    cJSON *schema = describe_form(definitions, type);
    if (type->if_empty)
        schema = overlay(schema, parse(json_member(schema, "items")
                                           ? "{'minItems':1}"
                                           : "{'type':'object','minProperties':1}"));
    if (type->schema)
        schema = overlay(schema, parse(type->schema));
    return type->shorthand ? either(describe(definitions, type->shorthand), schema) : schema;
}

static cJSON *describe(cJSON *definitions, const struct setting_type *type)
{
    if (!type->name)
        return describe_in_place(definitions, type);
    if (!json_member(definitions, type->name)) {
        json_set(definitions, type->name, cJSON_CreateNull()); /* a model leads back to itself */
        json_set(definitions, type->name, describe_in_place(definitions, type));
    }
    char *target = memory_format("#/definitions/%s", type->name);
    cJSON *reference = cJSON_CreateObject();
    json_set_string(reference, "$ref", target);
    free(target);
    return reference;
}

static bool has_properties(const cJSON *value)
{
    JSON_EACH (child, value)
        if (text_equal(child->string, "properties") || has_properties(child))
            return true;
    return false;
}

/* A key of the configuration gets a line, so that a change reads well in a diff. */
static void write_value(struct buffer *output, const cJSON *value, int depth)
{
    if (!text_equal(value->string, "properties") && !has_properties(value)) {
        json_write(output, value);
        return;
    }
    bool is_object = cJSON_IsObject(value);
    buffer_append_byte(output, is_object ? '{' : '[');
    JSON_EACH (child, value) {
        buffer_format(output, "\n%*s", 2 * depth + 2, "");
        if (is_object)
            buffer_format(output, "\"%s\": ", child->string);
        write_value(output, child, depth + 1);
        buffer_append_string(output, child->next ? "," : "");
    }
    buffer_format(output, "\n%*s%c", 2 * depth, "", is_object ? '}' : ']');
}

void schema_write(struct buffer *output, const struct setting_type *file)
{
    cJSON *definitions = parse(first_definitions);
    cJSON *schema = overlay(parse(heading), describe_in_place(definitions, file));
    json_set(schema, "definitions", definitions);
    write_value(output, schema, 0);
    buffer_append_byte(output, '\n');
    json_free(schema);
}
