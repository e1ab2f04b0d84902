/* Ids are spread over partitions, and a cluster keeps each partition's keys on one server. The
 * hash is part of the stored format. */
#pragma once

enum {
    PARTITION_COUNT = 256
};

unsigned partition_of(const char *id);

/* The slot of a cluster that has the partition's keys. */
unsigned partition_slot(unsigned partition);
