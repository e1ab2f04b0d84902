/* Readers who are no clients: they read journals back, and follow from places in the past. Steps
 * return false if there was nothing for them to do. */
#pragma once

#include <stdbool.h>

#include "world/loop.h"

bool auditor_read_journal(void);
bool auditor_resume(void);

/* For the calm, when no read may fail: every journal, and every thread with all of its history. */
void auditor_read_everything(void);

bool auditor_is_idle(void);
void auditor_leave_node(const struct process *process);
void auditor_end(void);
