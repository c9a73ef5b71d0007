/* This process's record on its agent's board (wire/status.h). Under another launcher there is no
 * board, and all of this does nothing. Ranks here are those of the job, and -1 is nobody. */
#ifndef COLL_STATUS_H
#define COLL_STATUS_H

#include <stdbool.h>
#include <stdint.h>

/* Looks for the board, the first time that it is called. */
void status_attach(void);

uint64_t status_job_id(void); /* 0 without a board */
int status_world_rank(void);

/* Tells cclrun that if this rank fails, the cause lies with that one. */
void status_blame(int world_rank);

/* Whether the agent has seen a rank of its host end. */
bool status_has_ended(int world_rank);

#endif
