/* Carries letters between threads, as thread/runner/courier.c does. One may be slow, outlive its
 * sender or arrive again much later, and its verdict may be lost. Steps return false if there was
 * nothing for them to do. */
#pragma once

#include "attempt.h"

extern const struct performer courier;

bool courier_deliver(void);
bool courier_repeat(void);
void courier_end(void);
