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
    base_class: DocumentSearchTool
    description: Search the shop's rules for refunds, warranty and delivery.
    paths: [handbook/]

agents:
  helpdesk:
    description: Answers a customer's questions from the shop's API, catalog and handbook, and refunds orders.
    base_class: ToolCallingAgent
    prompts:
      system_prompt_str: |
        You answer one customer of a shop. Today is {today}.
        Look orders up in the shop, and products in the catalog. Search the handbook before you refund, and cite it.
        Remember what the customer tells you that will matter next time. Hand refunds over 100 to accounts.
        Say that a refund is done only after the tool has confirmed it.
    execution: {max_iterations: 16}
    memory: {facts: true}                         # about the run's owner, across threads
    skills: [skills/]
    handoffs: [accounts]
    tools:
      - shop.get*
      - shop.refund: {policy: {approver: owner}}  # the customer confirms their own refund
      - catalog
      - handbook
      - clarification_tool
    permissions:
      - {tool: shop.refund, if: "args.amount > 100", then: deny}

  accounts:
    description: Decides on refunds over 100.
    base_class: ToolCallingAgent
    prompts:
      system_prompt_str: |
        You are a shop's accounts team. Check the order and the handbook before you refund.
        Say that a refund is done only after the tool has confirmed it. Hand other questions to helpdesk.
    memory: {facts: true}
    handoffs: [helpdesk]
    tools: [shop, handbook]                       # here a refund needs an admin's approval
