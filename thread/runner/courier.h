/* The tool that takes a letter to another thread. Its request has the signal as `arguments`, and
 * that thread as `thread_id`. An attempt succeeds once the thread has journaled the signal, now or
 * earlier. */
#pragma once

#include "runner/runner.h"
#include "tool/tool.h"

struct tool *courier_create(struct runner *runner);
