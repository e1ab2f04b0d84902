/* A model or an upstream agent must be sent what the fold of the whole log would send it. */
#pragma once

#include "attempt.h"

void prompts_check(const struct fake_attempt *attempt);
