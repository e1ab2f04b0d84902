import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';

import { eventually } from './wait.js';

/** A request that stays unanswered until the test answers it. */
export class Exchange {
  taken = false;
  isClosed = false;
  receivedAt = Date.now();

  constructor(request, text, response) {
    this.method = request.method;
    this.url = request.url;
    this.headers = request.headers;
    this.rawBody = text;
    this.response = response;
    response.on('close', () => (this.isClosed = true));
  }

  get body() {
    return JSON.parse(this.rawBody);
  }

  respond(status, body, headers = {}) {
    this.response.writeHead(status, { 'content-type': 'application/json', ...headers });
    this.response.end(typeof body === 'string' ? body : JSON.stringify(body));
  }

  /** Closes the socket after what has been written, without ending the response. */
  hangUp() {
    this.response.socket.end();
  }

  closed() {
    return eventually('the gateway to close its connection', () => this.isClosed);
  }
}

/** A hand-driven HTTP server. A request that its test never takes fails the test. */
export class MockServer {
  requests = [];

  constructor(name, ExchangeType = Exchange) {
    this.name = name;
    this.server = createServer((request, response) => {
      const chunks = [];
      request.on('data', (chunk) => chunks.push(chunk));
      request.on('end', () => {
        this.receive(new ExchangeType(request, Buffer.concat(chunks).toString(), response));
      });
    });
    // An idle connection that closes just as it is reused would look like an unanswered call.
    this.server.keepAliveTimeout = 0;
  }

  async start(t, port = 0) {
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    t.defer(() => {
      this.server.close();
      this.server.closeAllConnections();
      this.verify();
    });
    return this;
  }

  receive(exchange) {
    this.requests.push(exchange);
  }

  verify() {
    const unexpected = this.requests.filter(({ taken }) => !taken);
    const lines = unexpected.map(({ url, rawBody }) => `${url} ${rawBody.slice(0, 600)}`);
    assert.deepEqual(lines, [], `${this.name} got requests that the test did not expect: ${lines}`);
  }

  /** Takes the oldest request that `matches` and has not been taken. */
  next(matches = () => true) {
    return eventually(`a request to ${this.name}`, () => {
      const exchange = this.requests.find((request) => !request.taken && matches(request));
      if (exchange) exchange.taken = true;
      return exchange;
    });
  }
}
