/* Users' names stay text, whatever the format. Control characters become spaces. */
#pragma once

#include <stdio.h>

void put_plain(FILE *out, const char *text);
/* The caller's to free. NULL means out of memory. */
char *plain_copy(const char *text);
void put_markdown(FILE *out, const char *text);
/* For XML and HTML, in elements and in quoted attributes. */
void put_xml(FILE *out, const char *text);
