/* Applies a schema to a value: the keywords that lead to other schemas. The document is read as it
 * is, because compiling it has shown every keyword to be well formed. */
#include "schema/schema.h"

#include <string.h>

#include "schema/schema_value.h"
#include "schema/schema_walk.h"

/* `rules` is a schema, or NULL for one that is absent and so allows everything. */
static bool check(struct schema_walk *walk, const cJSON *rules, const struct schema_place *place);

/* Asks without reporting. */
static bool fits(struct schema_walk *walk, const cJSON *rules, const struct schema_place *place)
{
    bool was_quiet = walk->quiet;
    walk->quiet = true;
    bool answer = check(walk, rules, place);
    walk->quiet = was_quiet;
    return answer;
}

static const cJSON *target_of(struct schema_walk *walk, const cJSON *rules)
{
    const cJSON *reference = schema_walk_find(walk, rules, "$ref");
    if (!reference)
        return NULL;
    walk->steps += strlen(reference->valuestring);
    return table_get(&walk->schema->targets, reference->valuestring);
}

static bool check_items(struct schema_walk *walk, const cJSON *rules,
                        const struct schema_place *place)
{
    const cJSON *prefix = json_first(schema_walk_find(walk, rules, "prefixItems"));
    const cJSON *rest = schema_walk_find(walk, rules, "items");
    if (cJSON_IsArray(rest)) {
        prefix = json_first(rest);
        rest = schema_walk_find(walk, rules, "additionalItems");
    }
    size_t index = 0;
    for (const cJSON *item = place->value->child; item && (prefix || rest); item = item->next) {
        struct schema_place item_place = schema_place_child(place, item, index++);
        if (!check(walk, prefix ? prefix : rest, &item_place))
            return false;
        prefix = prefix ? prefix->next : NULL;
    }
    return true;
}

static bool check_contains(struct schema_walk *walk, const cJSON *rules,
                           const struct schema_place *place)
{
    const cJSON *wanted = schema_walk_find(walk, rules, "contains");
    if (!wanted)
        return true;
    size_t index = 0, count = 0;
    JSON_EACH (item, place->value) {
        struct schema_place item_place = schema_place_child(place, item, index++);
        count += fits(walk, wanted, &item_place);
    }
    const cJSON *minimum = schema_walk_find(walk, rules, "minContains");
    const cJSON *maximum = schema_walk_find(walk, rules, "maxContains");
    if ((double)count < (minimum ? minimum->valuedouble : 1))
        return schema_walk_fail_quoting(walk, place, "has too few items that fit", wanted);
    if (maximum && (double)count > maximum->valuedouble)
        return schema_walk_fail_quoting(walk, place, "has too many items that fit", wanted);
    return true;
}

static bool check_name(struct schema_walk *walk, const cJSON *rules,
                       const struct schema_place *member)
{
    const cJSON *names = schema_walk_find(walk, rules, "propertyNames");
    const cJSON name = {.type = cJSON_String, .valuestring = member->value->string};
    struct schema_place name_place = *member;
    name_place.value = &name;
    return fits(walk, names, &name_place) ||
           schema_walk_fail_quoting(walk, member, "its name must fit", names);
}

static bool fail_unknown(struct schema_walk *walk, const cJSON *properties,
                         const struct schema_place *member)
{
    if (walk->quiet || !json_first(properties))
        return schema_walk_fail(walk, member, "is not allowed");
    cJSON *names = cJSON_CreateArray();
    JSON_EACH (property, properties)
        json_append(names, cJSON_CreateString(property->string));
    schema_walk_fail_quoting(walk, member, "is not allowed; the known properties are", names);
    json_free(names);
    return false;
}

static bool check_member(struct schema_walk *walk, const cJSON *rules,
                         const struct schema_place *member)
{
    const cJSON *properties = schema_walk_find(walk, rules, "properties");
    const cJSON *property = schema_walk_find(walk, properties, member->key);
    if (!check_name(walk, rules, member) || !check(walk, property, member))
        return false;

    bool known = property != NULL;
    JSON_EACH (patterned, schema_walk_find(walk, rules, "patternProperties")) {
        if (!schema_value_matches(walk, patterned->string, member->key, member))
            continue;
        if (!check(walk, patterned, member))
            return false;
        known = true;
    }
    const cJSON *additional = known ? NULL : schema_walk_find(walk, rules, "additionalProperties");
    if (cJSON_IsFalse(additional))
        return fail_unknown(walk, properties, member);
    return check(walk, additional, member);
}

/* `trigger` is the member whose presence requires the names, or NULL. */
static bool check_required(struct schema_walk *walk, const cJSON *names,
                           const struct schema_place *place, char *trigger)
{
    JSON_EACH (name, names) {
        if (!schema_walk_spend(walk, place, 1))
            return false;
        if (schema_walk_find(walk, place->value, name->valuestring))
            continue;
        struct schema_place missing = {.parent = place, .key = name->valuestring};
        if (!trigger)
            return schema_walk_fail(walk, &missing, "is required");
        return schema_walk_fail_quoting(walk, &missing, "is required along with",
                                        &(cJSON){.type = cJSON_String, .valuestring = trigger});
    }
    return true;
}

static bool check_dependents(struct schema_walk *walk, const cJSON *dependents,
                             const struct schema_place *place)
{
    JSON_EACH (dependent, dependents) {
        if (!schema_walk_spend(walk, place, 1))
            return false;
        if (!schema_walk_find(walk, place->value, dependent->string))
            continue;
        if (cJSON_IsArray(dependent) ? !check_required(walk, dependent, place, dependent->string)
                                     : !check(walk, dependent, place))
            return false;
    }
    return true;
}

static bool check_object(struct schema_walk *walk, const cJSON *rules,
                         const struct schema_place *place)
{
    JSON_EACH (member, place->value) {
        struct schema_place member_place = schema_place_child(place, member, 0);
        if (!check_member(walk, rules, &member_place))
            return false;
    }
    return check_required(walk, schema_walk_find(walk, rules, "required"), place, NULL) &&
           check_dependents(walk, schema_walk_find(walk, rules, "dependentRequired"), place) &&
           check_dependents(walk, schema_walk_find(walk, rules, "dependentSchemas"), place) &&
           check_dependents(walk, schema_walk_find(walk, rules, "dependencies"), place);
}

static bool check_children(struct schema_walk *walk, const cJSON *rules,
                           const struct schema_place *place)
{
    if (cJSON_IsArray(place->value))
        return check_items(walk, rules, place) && check_contains(walk, rules, place);
    return !cJSON_IsObject(place->value) || check_object(walk, rules, place);
}

static bool is_tag(const cJSON *property)
{
    const cJSON *option = json_first(json_member(property, "enum"));
    return json_member(property, "const") || (option && !option->next);
}

/* Whether the value looks like an attempt at this alternative: it has the right type, and agrees
 * on the properties with one fixed value, by which unions are told apart. */
static bool is_meant(struct schema_walk *walk, const cJSON *alternative,
                     const struct schema_place *place)
{
    const cJSON *target = target_of(walk, alternative);
    const cJSON *rules = target ? target : alternative;
    bool was_quiet = walk->quiet;
    walk->quiet = true;
    bool meant = !cJSON_IsFalse(rules) && schema_value_check_type(walk, rules, place);
    JSON_EACH (property, schema_walk_find(walk, rules, "properties")) {
        if (!meant || !schema_walk_spend(walk, place, 1))
            break;
        const cJSON *member = schema_walk_find(walk, place->value, property->string);
        if (member && is_tag(property)) {
            struct schema_place tag = schema_place_child(place, member, 0);
            meant = check(walk, property, &tag);
        }
    }
    walk->quiet = was_quiet;
    return meant;
}

/* Appends the error that the walk has just reported, less its place if that is `place`. */
static void append_reason(struct buffer *reasons, const struct schema_walk *walk,
                          const struct schema_place *place)
{
    struct buffer prefix = {0};
    schema_place_write(&prefix, place);
    buffer_append_string(&prefix, ": ");
    const char *reason = walk->error->message;
    if (strncmp(reason, prefix.data, prefix.length) == 0)
        reason += prefix.length;
    buffer_format(reasons, "%s%s", reasons->length ? "; or " : "", reason);
    buffer_free(&prefix);
}

/* Reports a value that fits no alternative, by what is wrong with those that it resembles. */
static bool fail_alternatives(struct schema_walk *walk, const cJSON *alternatives,
                              const struct schema_place *place)
{
    if (walk->quiet)
        return false;
    struct list meant = {0};
    for (cJSON *alternative = alternatives->child; alternative; alternative = alternative->next)
        if (is_meant(walk, alternative, place))
            list_append(&meant, alternative);
    if (!meant.count)
        for (cJSON *alternative = alternatives->child; alternative; alternative = alternative->next)
            list_append(&meant, alternative);

    struct buffer reasons = {0};
    LIST_EACH (const cJSON, alternative, &meant)
        if (reasons.length < sizeof walk->error->message && !check(walk, alternative, place))
            append_reason(&reasons, walk, place);
    if (meant.count > 1)
        schema_walk_fail(walk, place, "fits no alternative: %s", buffer_string(&reasons));
    buffer_free(&reasons);
    list_free(&meant);
    return false;
}

static bool check_alternatives(struct schema_walk *walk, const cJSON *alternatives, bool only_one,
                               const struct schema_place *place)
{
    size_t number = 0, fitting = 0;
    JSON_EACH (alternative, alternatives) {
        number++;
        if (!fits(walk, alternative, place))
            continue;
        if (!only_one)
            return true;
        if (fitting)
            return schema_walk_fail(walk, place,
                                    "must fit only one alternative, but fits numbers %zu and %zu",
                                    fitting, number);
        fitting = number;
    }
    return !alternatives || fitting || fail_alternatives(walk, alternatives, place);
}

static bool check_logic(struct schema_walk *walk, const cJSON *rules,
                        const struct schema_place *place)
{
    JSON_EACH (part, schema_walk_find(walk, rules, "allOf"))
        if (!check(walk, part, place))
            return false;
    if (!check_alternatives(walk, schema_walk_find(walk, rules, "anyOf"), false, place) ||
        !check_alternatives(walk, schema_walk_find(walk, rules, "oneOf"), true, place))
        return false;

    const cJSON *forbidden = schema_walk_find(walk, rules, "not");
    if (forbidden && fits(walk, forbidden, place))
        return schema_walk_fail_quoting(walk, place, "must not fit", forbidden);

    const cJSON *condition = schema_walk_find(walk, rules, "if");
    if (!condition)
        return true;
    const char *branch = fits(walk, condition, place) ? "then" : "else";
    return check(walk, schema_walk_find(walk, rules, branch), place);
}

static bool check(struct schema_walk *walk, const cJSON *rules, const struct schema_place *place)
{
    if (!schema_walk_spend(walk, place, 1))
        return false;
    if (!cJSON_IsObject(rules))
        return !cJSON_IsFalse(rules) || schema_walk_fail(walk, place, "is not allowed");
    if (walk->depth == SCHEMA_DEPTH_MAX)
        return schema_walk_stop(walk, place, "the schema's references nest too deeply");

    walk->depth++;
    bool valid = schema_value_check_type(walk, rules, place) &&
                 schema_value_check_choice(walk, rules, place) &&
                 schema_value_check_limits(walk, rules, place) &&
                 check(walk, target_of(walk, rules), place) && check_children(walk, rules, place) &&
                 check_logic(walk, rules, place);
    walk->depth--;
    return valid;
}

bool schema_check(const struct schema *schema, const cJSON *value, struct error *error)
{
    struct schema_walk walk = {.schema = schema, .error = error, .code = "schema_mismatch"};
    struct schema_place root = {.key = "$", .value = value};
    /* `not` may have turned a stop into a yes. */
    return check(&walk, schema->document, &root) && !walk.stopped;
}
