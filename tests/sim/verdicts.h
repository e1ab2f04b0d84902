/* A node that has only part of a thread's history must judge as one with all of it would. */
#pragma once

#include "ledger.h"

/* The log does not say where a holder judged a signal. So the first notes what the whole fold says
 * of it before each entry, and the second requires that the records and verdict follow one of
 * those.
 */
void verdicts_forecast(const struct ledger *ledger, struct delivery *delivery);
void verdicts_check_stored(const struct ledger *ledger, const struct delivery *delivery,
                           const struct verdict *verdict);

/* For one that a node gave by itself, from its copy of `whole`. */
void verdicts_check_unstored(const struct state *whole, const struct signal *signal,
                             const struct verdict *verdict);
