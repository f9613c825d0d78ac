#include "assist/fields.h"

#include "base/nearest.h"

static json_t *choices_json(const struct field *field) {
    json_t *choices = json_array();
    for (size_t i = 0; field->choice_count ? i < field->choice_count : field->choices[i] != NULL; i++)
        json_array_append_new(choices, json_string(field->choices[i]));
    return choices;
}

static json_t *type_json(const struct field *field) {
    if (field->type == FIELD_TEXT)
        return json_pack("{ss si sI}", "type", "string", "minLength", 1, "maxLength", field->most);
    if (field->type == FIELD_CHOICE)
        return json_pack("{ss so}", "type", "string", "enum", choices_json(field));
    json_t *integer =
        json_pack("{ss sI sI}", "type", "integer", "minimum", field->least, "maximum", field->most);
    if (field->type == FIELD_INTEGER)
        return integer;
    return json_pack("{ss so sI sI}", "type", "array", "items", integer, "minItems",
                     (json_int_t)field->fewest_items, "maxItems", (json_int_t)field->most_items);
}

json_t *fields_schema(const struct field *fields) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct field *field = fields; field->name; field++) {
        json_t *property = type_json(field);
        json_object_set_new(property, "description", json_string(field->description));
        json_object_set_new(properties, field->name, property);
        if (field->is_required)
            json_array_append_new(required, json_string(field->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false);
}

/* To JSON Schema, 2.0 is an integer too. */
static bool is_integer_within(const struct field *field, const json_t *value) {
    double number = json_number_value(value);
    return json_is_number(value) && number >= (double)field->least && number <= (double)field->most &&
           number == (double)(int64_t)number;
}

static bool fits(const struct field *field, const json_t *value) {
    if (field->type == FIELD_INTEGER)
        return is_integer_within(field, value);
    if (field->type == FIELD_TEXT)
        return json_string_length(value) && (int64_t)json_string_length(value) <= field->most;
    if (field->type == FIELD_CHOICE) {
        json_auto_t *choices = choices_json(field);
        for (size_t i = 0; i < json_array_size(choices); i++)
            if (json_equal(json_array_get(choices, i), value))
                return true;
        return false;
    }
    size_t count = json_array_size(value);
    for (size_t i = 0; i < count; i++)
        if (!is_integer_within(field, json_array_get(value, i)))
            return false;
    return count >= field->fewest_items && count <= field->most_items;
}

const struct field *fields_find(const struct field *fields, const char *name) {
    while (fields->name && strcmp(fields->name, name) != 0)
        fields++;
    return fields->name ? fields : NULL;
}

static int refuse_name(const struct field *fields, const char *name, struct error *err) {
    struct nearest nearest = {.wanted = name};
    struct error known = {"; the tool takes", 0};
    for (const struct field *field = fields; field->name; field++) {
        nearest_offer(&nearest, field->name);
        error_set(&known, "%s%s %s", known.message, field == fields ? "" : ",", field->name);
    }
    return error_set(err, "there is no argument '%.64s'%s", name,
                     nearest_describe(&nearest, known.message).text);
}

int fields_check(const struct field *fields, const json_t *arguments, struct error *err) {
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        return error_set(err, "the arguments must be one JSON object");
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)arguments, name, value) {
        if (!fields_find(fields, name))
            return refuse_name(fields, name, err);
    }
    for (const struct field *field = fields; field->name; field++) {
        value = json_object_get(arguments, field->name);
        if (value && !json_is_null(value) ? fits(field, value) : !field->is_required)
            continue;
        json_auto_t *type = type_json(field);
        AUTO_FREE char *rule = json_dumps(type, JSON_COMPACT);
        return error_set(err, "give `%s` as %s", field->name, rule);
    }
    return 0;
}

int64_t argument_integer(const json_t *arguments, const char *name, int64_t otherwise) {
    const json_t *value = json_object_get(arguments, name);
    return json_is_number(value) ? (int64_t)json_number_value(value) : otherwise;
}

const char *argument_text(const json_t *arguments, const char *name) {
    return json_string_value(json_object_get(arguments, name));
}

char *argument_integers(const json_t *arguments, const char *name) {
    const json_t *list = json_object_get(arguments, name);
    char *text = NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_FREE char *earlier = text;
        text =
            must_format("%s%s%.0f", earlier ?: "", i ? "," : "", json_number_value(json_array_get(list, i)));
    }
    return text;
}
