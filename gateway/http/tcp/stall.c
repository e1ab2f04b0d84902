#include "gateway/http/tcp/stall.h"

/* The C library's tcp_info lacks the counts of bytes. This header clashes with libuv's. */
#include <linux/tcp.h>
#include <netinet/in.h>

int http_stall_check(struct http_stall *stall, int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    bool is_stuck = stall->had_output && info.tcpi_bytes_acked == stall->acknowledged_bytes;
    stall->stuck_count = is_stuck ? stall->stuck_count + 1 : 0;
    stall->acknowledged_bytes = info.tcpi_bytes_acked;
    stall->had_output = info.tcpi_unacked || info.tcpi_notsent_bytes;
    return stall->stuck_count;
}
