/* How far the processors of a stream are, and on which streams below it they fail. */
#pragma once

#include "node/operation.h"

struct processor_report;

/* Gives {streamPath, lastOffset, processors}, as an operation does. Its cost does not depend on how
 * many streams are below. */
struct processor_report *processor_report_start(struct node *node, const char *path,
                                                struct operation_listener listener);

/* Cancels the callback. */
void processor_report_forget(struct processor_report *report);
