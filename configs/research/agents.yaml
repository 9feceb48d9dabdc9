# yaml-language-server: $schema=../../sgr.schema.json
# Web search reads TAVILY_API_KEY.

agents:
  searcher:
    description: Answers one narrow question from the web, with the addresses of its sources.
    base_class: SGRToolCallingAgent
    prompts:
      system_prompt_str: |
        Answer the question from pages that you have read. Today is {today}.
        Give each fact with its date and its source's address. Say so if sources disagree, or if you found nothing.
    execution: {max_iterations: 8, max_searches: 3}
    tools:
      - {name: web_search_tool, max_results: 5}
      - {name: extract_page_content_tool, content_limit: 4000}

  lead:
    description: Splits a broad question, has each part researched, and writes a report.
    base_class: SGRToolCallingAgent
    prompts:
      system_prompt_str: |
        You lead a piece of research. Today is {today}.
        If the request can be read in very different ways, ask once which is meant.
        Split it into at most four narrow questions, and give each to the searcher with all that it needs to know.
        Write a report from the answers alone, keeping their sources. Then answer with a summary and the report's path.
    execution:
      max_iterations: 12
      max_clarifications: 1
      max_total_tokens: 300000    # with what the searchers spend
      max_seconds: 600
    agents: [searcher]
    tools: [clarification_tool, create_report_tool]
