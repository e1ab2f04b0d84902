/* The clients of the thread: some that run, and one that only watches. Their responses come from
 * any node, through the real view. Steps return false if there was nothing for them to do. */
#pragma once

#include <stdbool.h>

void client_begin(void);
void client_end(void);

bool client_send_request(void);
bool client_send_answers(void);
bool client_stop_members(void);   /* while one has members or a resource of its own */
bool client_repeat_request(void); /* its sender has not heard, or a proxy sends it again */
bool client_disconnect(void);     /* now, or a few events from now */

/* For the calm. A new client connects, and then gives the thread what it waits for. */
void client_connect_afresh(void);
void client_answer_everything(void);
void client_reconnect_all(void);
void client_check_rest(void);
