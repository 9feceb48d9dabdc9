"""The public names of sgr-agent-core 0.7.1 that have no counterpart here, and what to use instead."""

_NAMES_BY_ADVICE = {
    "use the `ShellTool` toolset": """RunCommandToolConfig BWRAP_INSTALL_URL DEFAULT_TIMEOUT_SECONDS
        OverlayFSManager run_process_with_timeout""",
    "name the skills' folders in the config's `skills` key": """DEFAULT_MAX_DESC_CHARS
        DESCRIPTION_MAX_LENGTH NAME_MAX_LENGTH NAME_PATTERN RESERVED_WORDS""",
    "return `Question(text)` from a tool to hand the user the turn": "PASS_TURN_TO_USER_KEY",
    "`IronAgent` reads calls from text by itself; a tool's schema is `model_json_schema()`": """ToolInstantiator
        SchemaSimplifier DiscriminantToolMixin""",
    "subclass `BaseTool`, an agent or `BaseStreamingGenerator`, which registers the subclass": """AgentRegistryMixin
        ToolRegistryMixin StreamingGeneratorRegistryMixin Registry""",
    "load definitions with `GlobalConfig.definitions_from_yaml`, which checks them": """Definitions
        validate_import_string_points_to_file""",
    "set `langfuse` in the YAML; it needs no class": "LangfuseConfig LangfuseImportError",
    "run `sgrsh` or `sgr chat`, or call `sgr_core.Runtime`": "chat_loop find_config_file main run_agent",
    "run `sgr serve`, or make the app with `sgr_core.create_app`; its routes are the same": """app router lifespan
        agents_storage cancel_agent create_chat_completion delete_agent get_agent_state get_agents_list
        get_available_models health_check provide_clarification AgentCancelResponse AgentDeleteResponse
        AgentListItem AgentListResponse AgentStateResponse ChatCompletionChoice ChatCompletionRequest
        ChatCompletionResponse HealthResponse MessagesList MessagesRequest ServerConfig setup_logging""",
}
_ADVICE_BY_KEYWORD = {
    "skill": "name the skills' folders in the config's `skills` key",
    "acp": "serve agents with `sgr serve` or `sgr mcp`",
    "mcp": "list servers under `mcp.mcpServers`",
    "brave": "give web_search the setting `engine: brave`",
    "perplexity": "give web_search the setting `engine: perplexity`",
}


def advice_for(name: str) -> str | None:
    """Return what to use in place of a legacy name, or None if there never was such a name."""
    listed = (advice for advice, names in _NAMES_BY_ADVICE.items() if name in names.split())
    similar = (advice for keyword, advice in _ADVICE_BY_KEYWORD.items() if keyword in name.lower())
    return next(listed, None) or next(similar, None)
