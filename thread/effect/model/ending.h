/* Why an answer ended, whichever API's words say it. */
#pragma once

/* All that follow ENDING_NATURAL leave the answer less than whole. */
enum model_ending {
    ENDING_NONE,
    ENDING_NATURAL,
    ENDING_LENGTH, /* at the limit on output */
    ENDING_WINDOW, /* at the end of the context window */
    ENDING_FILTERED,
    ENDING_BROKEN,    /* by the provider */
    ENDING_MALFORMED, /* by the model */
    ENDING_UNKNOWN,
};

/* `reason` may be NULL. */
enum model_ending model_ending_classify(const char *reason);
