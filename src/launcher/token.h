/* Names that nobody can guess, and that no two jobs share. */
#ifndef LAUNCHER_TOKEN_H
#define LAUNCHER_TOKEN_H

#include "base/error.h"

struct token {
    char text[33]; /* 128 bits in hexadecimal */
};

int token_make(struct token *token, struct error *error);

#endif
