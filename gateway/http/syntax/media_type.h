/* The Content-Type of a file, going by its name. */
#pragma once

/* Returns a constant: application/octet-stream if the extension is unknown or absent. */
const char *http_media_type(const char *path);
