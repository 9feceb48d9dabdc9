# yaml-language-server: $schema=../../sgr.schema.json

tools:
  find_order:
    base_class: tools.find_order
    policy: {idempotent: true}
  refund:
    base_class: tools.refund
    limit: 100                      # fixes that parameter, so the model never sees it
    policy: {approval: required}    # the run waits for `sgr runs approve`

agents:
  support:
    description: Answers questions about orders, and refunds them once a person agrees.
    base_class: ToolCallingAgent
    prompts: {system_prompt_file: prompt.md}
    execution: {max_iterations: 6, max_clarifications: 2}
    tools: [find_order, refund, clarification_tool]
