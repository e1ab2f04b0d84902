openapi: 3.1.0
info: {title: Orders, version: "1", description: The shop's orders and their refunds.}
servers:
  - url: http://127.0.0.1:8000
paths:
  /orders:
    get:
      operationId: listOrders
      summary: List orders, the newest first.
      parameters:
        - {name: status, in: query, schema: {type: string, enum: [open, shipped, refunded]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 50}}
      responses: {"200": {description: The orders.}}
  /orders/{orderId}:
    get:
      operationId: getOrder
      summary: Find out where an order is.
      parameters: [$ref: "#/components/parameters/OrderId"]
      responses: {"200": {description: The order.}}
  /orders/{orderId}/refunds:
    post:
      operationId: refundOrder
      summary: Pay back all or part of an order.
      parameters: [$ref: "#/components/parameters/OrderId"]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Refund"}}}
      responses: {"201": {description: The refund.}}
components:
  parameters:
    OrderId: {name: orderId, in: path, required: true, description: Such as O-7., schema: {type: string}}
  schemas:
    Refund:
      type: object
      properties:
        cents: {type: integer, minimum: 1}
        reason: {type: string}
      required: [cents]
