"""Running agents and workflows: binding names to code, the loop, and what makes a run durable.

`loop.py` is the loop. `runtime.py` is the door to it.
"""

from sgr_core.runtime.flow import Flow
from sgr_core.runtime.memory import Memory
from sgr_core.runtime.runtime import Runtime

__all__ = ["Flow", "Memory", "Runtime"]
