"""Writing a report with its sources."""

import itertools
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from sgr_core._text import Json, file_name, one_line
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.tools.base import BaseTool
from sgr_core.tools.builtin.control import Hidden
from sgr_core.tools.context import AgentContext


class CreateReportTool(BaseTool):
    """Save a report in Markdown. Cite sources as [1]; their list is added."""

    tool_name = "create_report"
    idempotent = True

    title: str
    content: str
    confidence: Literal["high", "medium", "low"] = "medium"
    user_request_language_reference: Hidden[str] = ""
    reasoning: Hidden[str] = ""

    def __call__(self, context: AgentContext, config: AgentConfig, **_: Any) -> Json:
        now, text = datetime.now(), f"# {one_line(self.title)}\n\n{self.content.strip()}\n"
        if sources := list(context.sources.values()):
            text += "\n## Sources\n\n" + "".join(f"- {one_line(str(source), 2000)}\n" for source in sources)
        path = _write_new(
            Path(config.execution.reports_dir), f"{now:%Y%m%d_%H%M%S}_{file_name(self.title)}", text
        )
        return {
            "title": self.title,
            "filepath": str(path),
            "confidence": self.confidence,
            "sources_count": len(context.sources),
            "word_count": len(self.content.split()),
            "timestamp": now.isoformat(timespec="seconds"),
        }


def _write_new(folder: Path, stem: str, text: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        path = folder / (f"{stem}_{number}.md" if number > 1 else f"{stem}.md")
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            continue
        break
    return path
