import { MockServer } from './mock-server.js';

/** HTTP tools, each at the path of its name. */
class ToolMock extends MockServer {
  /** Takes the next call of a tool, for one order if `orderId` is given. */
  called(name, orderId) {
    const isForOrder = (request) => orderId === undefined || request.body.orderId === orderId;
    return this.next((request) => request.url.startsWith(`/${name}`) && isForOrder(request));
  }

  async answer(name, result, orderId) {
    const request = await this.called(name, orderId);
    request.respond(200, result);
    return request;
  }
}

export function startTools(t) {
  return new ToolMock('the tool server').start(t);
}
