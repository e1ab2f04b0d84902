/* The configuration's tables, with one row for each key, and the reading of a file by them.
 * `./dev reference` writes docs/configuration.schema.json and the manual's tables from the same
 * rows. Every function here fails through config_node_fail(). */
#pragma once

#include <stddef.h>

#include "gateway/config/parse/quantity.h"

/* Checks one value and stores it in `field`, whose C type the setting's type documents. */
typedef bool setting_reader(const struct config_node *node, void *field, struct error *error);

/* A row. A zeroed one ends a table. */
struct setting {
    const char *key;
    const struct setting_type *type;
    size_t offset; /* of the field in the target; 0 also hands a reader the whole target */

    /* What holds without the key. A row has at most one of these. */
    const char *preset;      /* this value, spelt as in a file */
    const int64_t *built_in; /* a quantity that thread/ has as its own default; only shown */
    const char *absent;      /* in words, for a field that stays zero */
    bool required;

    bool is_alternative; /* a mapping has exactly one such key, which its type checks */
    const char *needs;   /* a key that must be beside it */
    const char *reason;  /* for that, if the mapping's type has a message that gives one */

    const char *help;        /* Markdown, with links that start from docs/ */
    const char *consequence; /* of passing a limit */

    const struct setting *include; /* a row with only this stands for that table's rows */
};

/* One of several kinds of a mapping, such as a model's API, each with keys of its own. */
struct setting_kind {
    const char *name; /* NULL ends a table */
    const struct setting *keys;
    setting_reader *create; /* gets the mapping and the target, and reads `keys` itself */
    const char *help;       /* of a kind that a selector names */
    const char *schema;     /* as for a type */
};

struct setting_choice {
    const char *name; /* NULL ends a table */
    int value;
};

struct setting_type {
    /* Its form, which is at most one of these. A quantity ends above 0. */
    struct quantity_range range;          /* an int64_t */
    const struct setting_choice *choices; /* an enum */
    const struct setting *keys;           /* a mapping, whose rows point into the field */
    const struct setting_type *items;     /* a list, whose items all get the field */
    const struct setting_type *values;    /* the same for a mapping with any keys */
    const struct setting_type *base;      /* that type's */

    const struct setting_kind *kinds;     /* with `keys`, which all of them share */
    const char *selector;                 /* the key that names the kind; else its name is a key */
    bool has_names;                       /* with `values`: keys must be fit for URLs and models */
    const struct setting_type *shorthand; /* what a scalar is read as */
    const char *if_empty;                 /* the error for a list or mapping that is */

    setting_reader *read;  /* in place of reading by the form, which then only describes it */
    setting_reader *check; /* after reading */

    /* For the reference. The last two are JSON Schema, with ' for ". */
    const char *name;   /* makes it a definition, and gives a mapping its own table in the manual */
    const char *scalar; /* its form, if none above is; a variable may stand for it */
    const char *schema; /* laid over what the rest says, for rules that only its code knows */
};

#define SETTING_TYPE(...) (&(const struct setting_type){__VA_ARGS__})
#define SETTING_NUMBER(least, most) SETTING_TYPE(.range = {QUANTITY_NUMBER, least, most})
#define SETTING_DURATION(least, most) SETTING_TYPE(.range = {QUANTITY_DURATION, least, most})
#define SETTING_SIZE(least, most) SETTING_TYPE(.range = {QUANTITY_SIZE, least, most})
#define SETTING_BUILT_IN(value) .built_in = (&(const int64_t){value})

/* Appends the table's rows to a list of struct setting, but none whose key the list has. */
void setting_list(struct list *rows, const struct setting *keys);

/* Stores the table's presets, and those of the mappings in it that have no `read`. */
void setting_preset(const struct setting *keys, void *target);

/* Rejects what is not a mapping or null, and unknown keys. */
bool setting_check_keys(const struct config_node *node, const struct setting *keys,
                        struct error *error);

/* Each reads the mapping's keys in the table's order. The first checks the keys and starts from the
 * presets. The second starts from what the target holds. The third is for a kind's `create`, and
 * passes over keys of other tables. */
bool setting_read(const struct config_node *node, const struct setting *keys, void *target,
                  struct error *error);
bool setting_amend(const struct config_node *node, const struct setting *keys, void *target,
                   struct error *error);
bool setting_read_own(const struct config_node *node, const struct setting *keys, void *target,
                      struct error *error);

/* setting_read() for a type with `kinds`; then the mapping's kind creates. */
bool setting_read_kind(const struct config_node *node, const struct setting_type *type,
                       void *target, struct error *error);

/* Reads each child of a node of that kind into the same `target`. null is empty. */
bool setting_each(const struct config_node *node, enum config_node_kind kind,
                  const struct setting_type *type, void *target, struct error *error);

bool setting_read_value(const struct config_node *node, const struct setting_type *type,
                        void *field, struct error *error);
