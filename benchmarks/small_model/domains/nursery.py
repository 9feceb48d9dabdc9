"""A plant nursery: stock, greenhouses and reservations. Model-written, and used for tuning."""

EFFECTS = []
PLANTS = [
    {"code": "LAV-ANG", "name": "English lavender", "price": 7, "available": 140, "greenhouse": 1},
    {"code": "SAL-ROS", "name": "Rosemary", "price": 5, "available": 85, "greenhouse": 1},
    {"code": "ACE-PAL", "name": "Japanese maple", "price": 46, "available": 12, "greenhouse": 2},
    {"code": "HYD-MAC", "name": "Hydrangea", "price": 18, "available": 37, "greenhouse": 2},
    {"code": "DRY-FIL", "name": "Wood fern", "price": 9, "available": 54, "greenhouse": 2},
    {"code": "OLE-EUR", "name": "Olive tree", "price": 62, "available": 9, "greenhouse": 3},
    {"code": "CIT-LIM", "name": "Lemon tree", "price": 39, "available": 21, "greenhouse": 3},
]
CLIMATE = {
    1: {"temperature_c": 21, "humidity_percent": 48},
    2: {"temperature_c": 17, "humidity_percent": 73},
    3: {"temperature_c": 26, "humidity_percent": 55},
}


async def lookup_plant(name: str) -> dict:
    """Look up a plant by its English name to get its code, price, stock and greenhouse."""
    words = {word.removesuffix("s") for word in name.lower().split()} - {"tree", "plant"}
    for plant in PLANTS:
        if words & {plant["code"].lower(), *plant["name"].lower().split()}:
            return plant
    return {"error": f"no plant is called {name}"}


async def greenhouse_plants(greenhouse: int) -> list[str]:
    """List the names of the plants growing in a greenhouse."""
    return [plant["name"] for plant in PLANTS if plant["greenhouse"] == greenhouse]


async def read_climate(greenhouse: int) -> dict:
    """Read the temperature and humidity sensors in a greenhouse."""
    return CLIMATE.get(greenhouse, {"error": f"there is no greenhouse {greenhouse}"})


async def run_irrigation(greenhouse: int, minutes: int = 10) -> dict:
    """Turn on the sprinklers in a greenhouse."""
    EFFECTS.append(f"water {greenhouse} {minutes}min")
    return {"greenhouse": greenhouse, "watering_for_minutes": minutes}


async def reserve_plants(plant_code: str, count: int) -> dict:
    """Set plants aside for collection."""
    code = plant_code.strip().upper()
    EFFECTS.append(f"reserve {code} x{count}")
    if all(plant["code"] != code for plant in PLANTS):
        return {"error": f"unknown plant code {plant_code}"}
    return {"reserved": code, "count": count, "held_for_days": 3}


TOOLS = [lookup_plant, greenhouse_plants, read_climate, run_irrigation, reserve_plants]
