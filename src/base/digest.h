/* SHA-256 of what is in memory. */
#pragma once

#include "base/input.h"
#include "base/json.h"

annvil_status bytes_sha256(const void *bytes, size_t size, char hex[SHA256_HEX], annvil_error *err);
/* Takes over `value`, which is NULL if it could not be made. */
annvil_status json_sha256(json_t *value, char hex[SHA256_HEX], annvil_error *err);
