/* Carries signals between threads, as thread/node/signal_sender.c does. One may be slow, outlive
 * its sender or arrive again much later, and its verdict may be lost. Steps return false if there
 * was nothing for them to do. */
#pragma once

#include "attempt.h"

extern const struct performer sender;

bool signal_sender_deliver(void);
bool signal_sender_repeat(void);
void signal_sender_end(void);
