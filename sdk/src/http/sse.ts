import { GatewayError } from './error.js';

/** Far above any snapshot that a client could hold. */
const FRAME_LENGTH_MAX = 256 * 1024 * 1024;

export interface Frame {
  id?: string;
  data: string;
}

/** Server-sent events, from chunks that may end at any byte. */
export class FrameParser {
  private readonly decoder = new TextDecoder();
  private line = '';
  private id?: string;
  private data?: string;

  get isMidFrame(): boolean {
    return this.line !== '' || this.data !== undefined;
  }

  /** Returns the frames that this chunk completes. */
  push(chunk: Uint8Array): Frame[] {
    const pieces = this.decoder.decode(chunk, { stream: true }).split('\n');
    const rest = pieces.pop();
    const frames = pieces.flatMap((piece) => this.endLine(piece));
    this.line += rest;
    if (this.line.length + (this.data?.length ?? 0) > FRAME_LENGTH_MAX) {
      throw new GatewayError('unexpected_response', 'An event is longer than 256 MiB.');
    }
    return frames;
  }

  private endLine(piece: string): Frame[] {
    const whole = this.line + piece;
    const line = whole.endsWith('\r') ? whole.slice(0, -1) : whole;
    const valueOf = (field: string) => line.slice(field.length).replace(/^ /, '');
    this.line = '';
    if (line.startsWith('id:')) this.id = valueOf('id:');
    if (line.startsWith('data:')) {
      this.data = this.data === undefined ? valueOf('data:') : `${this.data}\n${valueOf('data:')}`;
    }
    if (line !== '' || this.data === undefined) return [];
    const frame = { id: this.id, data: this.data };
    this.data = undefined;
    return [frame];
  }
}
