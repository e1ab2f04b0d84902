// A mock that streams as fast as the gateway reads, and knows how much that has been.
import { readFileSync } from 'node:fs';

const PIECE_BYTES = 2048;
// Padding that the gateway skips fills the kernel's buffers without making the answer as large.
const PADDING = `:${' '.repeat(3 * PIECE_BYTES)}\n\n`;
const PIECES_MAX = 6000; // more than those buffers can hold

/** The bytes that wait in the kernel, at either end of a loopback connection. */
function bytesInKernel({ localPort, remotePort }) {
  const portOf = (address) => parseInt(address.split(':')[1], 16);
  let total = 0;
  for (const line of readFileSync('/proc/net/tcp', 'utf8').trim().split('\n').slice(1)) {
    const [, local, remote, , queues] = line.trim().split(/\s+/);
    const [sending, receiving] = queues.split(':').map((count) => parseInt(count, 16));
    if (portOf(local) === localPort && portOf(remote) === remotePort) total += sending;
    if (portOf(local) === remotePort && portOf(remote) === localPort) total += receiving;
  }
  return total;
}

/** Streams numbered pieces of text through `send`, which writes to `response`, until stop(). */
export class Flood {
  text = '';
  #pieceCount = 0;

  constructor(response, send) {
    this.response = response;
    this.send = send;
    response.on('drain', this.#fill);
    this.#fill();
  }

  #fill = () => {
    for (let hasRoom = true; hasRoom && this.#pieceCount < PIECES_MAX; ) {
      const piece = String(this.#pieceCount++).padEnd(PIECE_BYTES, '.');
      this.text += piece;
      this.send(piece);
      hasRoom = this.response.write(PADDING);
    }
  };

  get isBlocked() {
    return this.response.writableNeedDrain;
  }

  /** At most this much of the text has reached the gateway's process. */
  get bytesRead() {
    const { socket } = this.response;
    const wireBytes = socket.bytesWritten - socket.writableLength - bytesInKernel(socket);
    return Math.ceil((wireBytes * PIECE_BYTES) / (PIECE_BYTES + PADDING.length));
  }

  stop() {
    this.response.off('drain', this.#fill);
  }
}
