/* Reads outside bytes in the character set that their sender declared. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends `bytes` as text (base/text.h). `media_type` is a Content-Type, or NULL; without a
 * `charset` parameter the bytes must be UTF-8. Fails with `invalid_text`, and appends nothing, if
 * the charset is unknown, the bytes do not fit it, or the text would be over three times their
 * size. The message has no subject: "is not ...". */
bool charset_decode(struct buffer *text, const char *media_type, const char *bytes, size_t length,
                    struct error *error);

/* The same for the body of an error, of which a part is better than nothing. A byte that does not
 * fit becomes U+FFFD, and the failure's message follows in brackets. */
void charset_quote(struct buffer *text, const char *media_type, const char *bytes, size_t length);
