"""Running agents and workflows: binding names to code, the loop, and what makes a run durable.

`loop.py` is the loop. `runtime.py` is the door to it.
"""

from sgr_core.loop.thread_history import Memory
from sgr_core.runtime.runtime import Runtime
from sgr_core.workflows.flow import Flow

__all__ = ["Flow", "Memory", "Runtime"]
