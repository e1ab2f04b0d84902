/* Lines for the operator, on standard error. Control characters are escaped, so a line stays one
 * line whatever text it quotes. */
#pragma once

void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
