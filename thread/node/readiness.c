/* Which parts of the log this node can use. */
#include "log/upgrade.h"
#include "node/internal.h"
#include "redis/partition.h"

static bool is_usable(const struct node *node, unsigned partition)
{
    return shards_is_ready(store_shards(node->store), partition) &&
           upgrade_is_done(node->upgrade, partition);
}

unsigned node_count_ready_partitions(const struct node *node)
{
    unsigned count = 0;
    for (unsigned partition = 0; partition < PARTITION_COUNT; partition++)
        count += is_usable(node, partition) &&
                 feed_is_live(node->wakes.items[partition % node->wakes.count]);
    return count;
}

bool node_is_ready(const struct node *node, const char *thread_id)
{
    if (!thread_id)
        return node_count_ready_partitions(node) > 0;
    return is_usable(node, partition_of(thread_id));
}
