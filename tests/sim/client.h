/* The clients of the thread: some that run, and one that only watches. Their responses come from
 * the real view. Steps return false if there was nothing for them to do. */
#pragma once

#include <stdbool.h>

void client_begin(void);
void client_end(void);

bool client_send_request(void);
bool client_repeat_request(void); /* its sender has not heard, or a proxy sends it again */
bool client_deliver_request(void);
bool client_disconnect(void); /* now, or a few events from now */

/* For the calm. The first has a new client connect, and give the thread what it waits for. */
void client_answer_everything(void);
void client_reconnect_all(void);
void client_check_rest(void);
