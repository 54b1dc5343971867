#include "json.h"

#include "labels.h"
#include "output.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *json_from_text(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    char *printable = text_printable(text, strlen(text));
    value = json_string(printable);
    free(printable);
    return must_have(value);
}

json_t *json_from_real(double value)
{
    return isfinite(value) ? json_real(value) : json_from_text(real_label(value, H5CKPT_F64).text);
}

void json_add(json_t *object, const char *name, json_t *value)
{
    must_have(json_object_set_new(object, name, value) == 0 ? object : NULL);
}

void json_print(const char *prefix, json_t *value)
{
    /* In ASCII, no character of a name can steer a terminal. */
    char *text = must_have(json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII));
    fputs(prefix, stdout);
    fputs(text, stdout);
    free(text);
    json_decref(value);
}
