"""Lists the files of a run for the pages that show them."""

from dataclasses import dataclass

from sgr_core.server.attachments import content_of
from sgr_core.state import State
from sgr_core.tools.attachments import IMAGE_TYPES, attachments_of


@dataclass
class RunFile:
    index: int  # among the run's attachments
    name: str
    is_image: bool
    size: int
    call_id: str | None  # of the call that returned it; None if it came with the input


def files_of(state: State) -> list[RunFile]:
    """List the files of a run's input and of its tools' results, without those of the thread's earlier runs."""
    contents = [
        message["content"] for message in state.started.messages if isinstance(message.get("content"), list)
    ]
    sources: dict[int, str | None] = {id(part): None for content in contents for part in content}
    sources |= {id(part): key for key, result in state.results.items() for part in result.attachments}
    return [
        RunFile(index, name, content[0] in IMAGE_TYPES, len(content[1]), sources[id(parts[-1])])
        for index, (name, parts) in enumerate(attachments_of(state).items())
        if id(parts[-1]) in sources and (content := content_of(parts))
    ]
