# The part of a shop's API that the agent uses. Replace it with your own spec, or with its URL.
openapi: 3.1.0
info: {title: Shop, version: "1"}
paths:
  /customers/{customer}/orders:
    get:
      operationId: get_orders
      summary: List the customer's orders.
      parameters:
        - $ref: "#/components/parameters/customer"
        - {name: status, in: query, schema: {enum: [delivered, shipped, refunded]}}
      responses:
        "200": {description: The orders.}
  /customers/{customer}/orders/{order}/refunds:
    post:
      operationId: refund
      summary: Pay back all or a part of an order.
      parameters:
        - $ref: "#/components/parameters/customer"
        - {name: order, in: path, required: true, description: such as A17, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [amount]
              properties:
                amount: {type: number, exclusiveMinimum: 0}
      responses:
        "200": {description: The refund.}
        "404": {description: The customer has no such order.}
components:
  parameters:
    customer: {name: customer, in: path, required: true, schema: {type: string}}
