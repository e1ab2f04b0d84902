/* At rest, the root has heard of all that the family's journals hold. */
#include <inttypes.h>

#include "kin.h"
#include "ledger.h"

static int64_t token_count;

static int64_t count_tokens(const cJSON *usage)
{
    int64_t count = 0;
    JSON_EACH (entry, usage)
        count +=
            json_get_integer(entry, "inputTokens", 0) + json_get_integer(entry, "outputTokens", 0);
    return count;
}

static void on_record(const struct journaled *record)
{
    if (!text_equal(record->type, "gateway.reported") &&
        !text_equal(record->type, "gateway.child_reported"))
        token_count += count_tokens(json_get(record->payload, "usage"));
}

static void on_rest(void)
{
    const struct state *root = ledger_state();
    SIM_CHECK(CHECK_TOTALS, count_tokens(root->usage) == token_count,
              "The journals have %" PRId64 " tokens, and the root has %s.", token_count,
              sim_print(root->usage));
    LIST_EACH (const struct kin, kin, kin_list())
        SIM_CHECK(CHECK_TOTALS,
                  !kin->parent || table_get(&root->family.descendants, kin->ledger->id),
                  "The root does not know of %s.", kin->ledger->id);
    SIM_CHECK(CHECK_TOTALS,
              !root->offset || root->family.descendant_ids.count == kin_list()->count - 1,
              "The root has descendants that no one started.");
}

static void on_end(void)
{
    token_count = 0;
}

const struct check check_totals = {on_record, NULL, on_rest, .end = on_end};
