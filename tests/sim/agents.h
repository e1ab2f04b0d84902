/* The configuration of one seed. Every tool takes {"n": a number}. */
#pragma once

#include "attempt.h"

#define AGENTS_CLIENT_TOOL "paint"

void agents_begin(void);
void agents_end(void);

const struct list *agents_list(void);
const struct performer *agents_performer(const struct agent *agent);
bool agents_have_webhook(void);

/* Mostly the same one, but a thread may pass between them. */
const char *agents_pick_name(void);

bool agents_accept_arguments(const cJSON *arguments);
