/* A schema on the first line, and a value on each of the others. The order of members changes no
 * verdict, `not` turns each one round, and a mismatch says where it is. */
#include <stdlib.h>
#include <string.h>

#include "schema/schema.h"
#include "support/fuzz.h"

enum verdict {
    VERDICT_FITS,
    VERDICT_DIFFERS,
    VERDICT_PAST_BOUNDS,
};

static enum verdict judge(const struct schema *schema, const cJSON *value)
{
    struct error error = {0};
    if (schema_check(schema, value, &error))
        return VERDICT_FITS;
    REQUIRE(fuzz_is_error(&error, "schema_mismatch") && error.message[0] == '$');
    return strstr(error.message, "cannot be checked") ? VERDICT_PAST_BOUNDS : VERDICT_DIFFERS;
}

/* Returns a copy in which the members of every object are in reverse order. */
static cJSON *reverse(const cJSON *value)
{
    if (!value->child)
        return json_copy(value);
    if (cJSON_IsArray(value)) {
        cJSON *array = cJSON_CreateArray();
        JSON_EACH (element, value)
            json_append(array, reverse(element));
        return array;
    }
    cJSON *object = cJSON_CreateObject();
    const cJSON *member = value->child;
    do {
        member = member->prev;
        json_set(object, member->string, reverse(member));
    } while (member != value->child);
    return object;
}

/* Takes `document` over. */
static struct schema *compile(cJSON *document)
{
    struct error error = {0};
    struct schema *schema = schema_compile(document, &error);
    REQUIRE(schema || fuzz_is_error(&error, "invalid_schema"));
    json_free(document);
    return schema;
}

static struct schema *compile_under(const char *keyword, const cJSON *operand)
{
    cJSON *document = cJSON_CreateObject();
    json_set_copy(document, keyword, operand);
    return compile(document);
}

/* Under another keyword, a reference would lead somewhere else. */
static struct schema *compile_opposite(const cJSON *document)
{
    char *text = json_print(document);
    struct schema *opposite = strstr(text, "\"$ref\"") ? NULL : compile_under("not", document);
    free(text);
    return opposite;
}

static void check_value(const struct schema *schema, const struct schema *reversed,
                        const struct schema *opposite, const cJSON *value)
{
    enum verdict verdict = judge(schema, value);
    if (verdict == VERDICT_PAST_BOUNDS)
        return;
    enum verdict contrary = verdict == VERDICT_FITS ? VERDICT_DIFFERS : VERDICT_FITS;
    cJSON *reversed_value = reverse(value);
    REQUIRE(judge(reversed, reversed_value) != contrary);
    REQUIRE(!opposite || judge(opposite, value) != verdict);

    struct schema *constant = compile_under("const", value);
    REQUIRE(constant && judge(constant, reversed_value) == VERDICT_FITS);
    schema_free(constant);
    json_free(reversed_value);
}

static void check_schema(const cJSON *document, const cJSON *values)
{
    struct schema *schema = compile(json_copy(document));
    struct schema *reversed = compile(reverse(document));
    struct schema *opposite = compile_opposite(document);
    REQUIRE(!schema == !reversed);
    JSON_EACH (value, schema ? values : NULL)
        check_value(schema, reversed, opposite, value);
    schema_free(schema);
    schema_free(reversed);
    schema_free(opposite);
}

void fuzz_one(const char *bytes, size_t length)
{
    cJSON *values = fuzz_parse_lines(bytes, length);
    cJSON *document = cJSON_DetachItemFromArray(values, 0);
    if (document)
        check_schema(document, values);
    json_free(document);
    json_free(values);
}
