/* Finds the threads that have rested for `archive.after` and claims them, a few at a time, so that
 * their holders move them to the archive. It also removes from there what a deletion has left. */
#pragma once

#include "node/internal.h"

/* In the set of deadlines, it marks the archived objects of a thread that has been deleted. */
#define ARCHIVER_DUE_MARK '\xFE'

struct archiver;

/* The node must have an archive and a sweep. */
struct archiver *archiver_start(struct node *node);

/* Close the store before the loop next runs, which is when the memory goes. Takes NULL. */
void archiver_stop(struct archiver *archiver);

/* For such a member that is due. It stays in the set until the objects are gone. */
void archiver_remove(struct archiver *archiver, const char *member);
