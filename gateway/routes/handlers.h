/* One function for each route. Each takes the request over, and sees that it is finished. */
#pragma once

#include "gateway/routes/input.h"

void handle_run(struct request *request);
void handle_work(struct request *request);
void handle_connect(struct request *request);
void handle_suggest(struct request *request);
void handle_stop(struct request *request);
void handle_chat(struct request *request);
void handle_chat_stream(struct request *request);
void handle_chat_messages(struct request *request);
void handle_chat_tree(struct request *request);
void handle_info(struct request *request);
void handle_list(struct request *request);
void handle_fork(struct request *request);
void handle_conclusion(struct request *request);
void handle_create(struct request *request);
void handle_row(struct request *request);
void handle_describe(struct request *request);
void handle_archive(struct request *request);
void handle_delete(struct request *request);
void handle_ask(struct request *request);
void handle_thread(struct request *request);
void handle_messages(struct request *request);
void handle_tree(struct request *request);
void handle_state(struct request *request);
void handle_events(struct request *request);
void handle_signal(struct request *request);
void handle_rating(struct request *request);
void handle_ratings(struct request *request);
void handle_upload(struct request *request);
void handle_download(struct request *request);
void handle_journal(struct request *request);
void handle_export(struct request *request);
void handle_erase(struct request *request);
void handle_erasure(struct request *request);
void handle_append(struct request *request);
void handle_stream(struct request *request);
void handle_stream_delete(struct request *request);
void handle_paths(struct request *request);
void handle_processors(struct request *request);
void handle_usage(struct request *request);
void handle_activity(struct request *request);
void handle_metrics(struct request *request);
void handle_openapi(struct request *request);
void handle_console(struct request *request);
void handle_health(struct request *request);
void handle_readiness(struct request *request);
