"""An orchard: blocks of trees, picking crews and a cold store. Model-written, and used for tuning."""

from typing import Annotated

from pydantic import Field

EFFECTS = []
BLOCKS = {
    "N1": {"fruit": "apple", "variety": "Gala", "trees": 240, "planted": 2014, "ripe": True},
    "N2": {"fruit": "apple", "variety": "Fuji", "trees": 315, "planted": 2018, "ripe": False},
    "S1": {"fruit": "pear", "variety": "Bartlett", "trees": 180, "planted": 2006, "ripe": False},
    "S2": {"fruit": "plum", "variety": "Victoria", "trees": 95, "planted": 2011, "ripe": True},
    "W1": {"fruit": "cherry", "variety": "Stella", "trees": 130, "planted": 2020, "ripe": False},
    "W2": {"fruit": "apple", "variety": "Braeburn", "trees": 205, "planted": 2009, "ripe": True},
}
CREWS = [
    {"crew_id": 21, "leader": "Rosa Medina", "pickers": ["Danil", "Farah", "Owen"]},
    {"crew_id": 24, "leader": "Stefan Novak", "pickers": ["Greta", "Timur", "Paolo"]},
    {"crew_id": 27, "leader": "Joy Okafor", "pickers": ["Marta", "Ken"]},
]
STORE = [
    {"variety": "Gala", "crates": 58, "price_per_crate": 22},
    {"variety": "Braeburn", "crates": 73, "price_per_crate": 19},
    {"variety": "Victoria", "crates": 16, "price_per_crate": 31},
]

BlockId = Annotated[str, Field(description="Block id")]


def _has(text: str, *fields: str) -> bool:
    return all(any(word in each.lower() or each.lower() in word for each in fields) for word in text.split())


async def get_blocks(
    keyword: Annotated[str, Field(description="Block id, fruit or variety; empty for all")] = "",
) -> list[dict]:
    """Get the orchard's blocks: what grows there, tree count, year planted, and whether it is ripe"""
    text = keyword.lower().replace("cherries", "cherry")
    return [
        {"block_id": key, **each}
        for key, each in BLOCKS.items()
        if _has(text, f"block {key}", each["fruit"], each["variety"])
    ]


async def get_crews() -> list[dict]:
    """Get the picking crews with their leaders and pickers"""
    return CREWS


async def get_cold_store() -> list[dict]:
    """Get the crates in the cold store and their selling price, by variety"""
    return STORE


async def start_irrigation(
    block_id: BlockId,
    minutes: Annotated[int, Field(description="How long to water")],
    fertilizer: Annotated[bool, Field(description="Add liquid feed to the water")] = False,
) -> dict:
    """Start watering a block"""
    key = block_id.strip().upper()
    if key not in BLOCKS:
        return {"status": "error", "message": f"block {block_id} not found"}
    if minutes < 1:
        return {"status": "error", "message": "minutes must be positive"}
    EFFECTS.append(f"water {key} {minutes} min" + (" fertilizer" if fertilizer else ""))
    return {"status": "watering", "block_id": key, "minutes": minutes, "fertilizer": fertilizer}


async def send_crew(crew_id: int, block_id: BlockId) -> dict:
    """Send a crew to pick a block"""
    key = block_id.strip().upper()
    if all(crew["crew_id"] != crew_id for crew in CREWS):
        return {"status": "error", "message": f"crew {crew_id} not found"}
    if key not in BLOCKS:
        return {"status": "error", "message": f"block {block_id} not found"}
    EFFECTS.append(f"send {crew_id} to {key}")
    return {"status": "sent", "crew_id": crew_id, "block_id": key}


TOOLS = [get_blocks, get_crews, get_cold_store, start_irrigation, send_crew]
