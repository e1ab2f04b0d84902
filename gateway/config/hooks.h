/* The URLs that the gateway calls for its own ends: guards, and an agent's `resources`. */
#pragma once

#include "gateway/config/setting.h"

/* struct agent_hook, from a URL or a mapping. The owner of the field frees its tool. */
setting_reader config_read_hook;

/* struct agent: its `guard`, which may also say what it `checks`. */
setting_reader config_read_guard;

/* Appends to a struct list of struct agent_resource. Free them also after a failure. */
setting_reader config_read_resources;
void config_free_resources(struct list *resources);
