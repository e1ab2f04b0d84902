/* One function for each route. Each takes the request over, and sees that it is finished. */
#pragma once

#include "gateway/routes/request.h"

void handle_run(struct request *request);
void handle_ask(struct request *request);
void handle_thread(struct request *request);
void handle_messages(struct request *request);
void handle_state(struct request *request);
void handle_events(struct request *request);
void handle_signal(struct request *request);
void handle_health(struct request *request);
void handle_readiness(struct request *request);
