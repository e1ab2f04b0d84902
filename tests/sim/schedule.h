/* The life of one seed: a storm of requests and faults, then a calm in which all must settle. */
#pragma once

void schedule_run(void);
