# yaml-language-server: $schema=../../sgr.schema.json

tools:
  shop:
    base_class: OpenApiTools
    spec: shop.yaml
    base_url: ${SHOP_URL}
    headers: {X-Key: "${SHOP_KEY}"}
    fixed: {customer: "{context.resource_id}"}    # the run's owner, so the model cannot choose another
  catalog:
    base_class: SqlTools                          # read-only, and the same for everyone: no customer data here
    url: ${CATALOG_DB}
    max_rows: 20
  handbook:
    base_class: FileTools
    root: handbook

agents:
  helpdesk:
    description: Answers a customer's questions from the shop's API, catalog and handbook, and refunds orders.
    base_class: ToolCallingAgent
    prompts:
      system_prompt_str: |
        You answer one customer of a shop. Today is {today}.
        Look orders up in the shop, and products in the catalog. Read the handbook before you refund.
        Say that a refund is done only after the tool has confirmed it.
    execution: {max_iterations: 12}
    tools:
      - shop.get*
      - shop.refund: {policy: {approver: owner}}  # the customer confirms their own refund
      - catalog
      - handbook
      - clarification_tool
    permissions:
      - {tool: shop.refund, if: "args.amount > 100", then: deny}
