"""A car repair shop: a parts catalogue, orders and job statuses. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
PARTS = [
    {"sku": "20-118", "name": "Mann oil filter", "price": 11, "in_stock": 23},
    {"sku": "20-460", "name": "Mann air filter", "price": 19, "in_stock": 6},
    {"sku": "35-907", "name": "Brembo brake pads", "price": 58, "in_stock": 8},
    {"sku": "51-274", "name": "Bosch wiper blade", "price": 14, "in_stock": 0},
    {"sku": "70-342", "name": "Varta battery", "price": 129, "in_stock": 17},
]
CARS = {
    "KX19TRV": {"model": "Skoda Octavia", "year": 2019, "mileage_km": 84200, "job": "clutch replacement"},
    "LM64PDA": {"model": "Ford Focus", "year": 2014, "mileage_km": 61750, "job": "exhaust repair"},
    "WR21HNC": {"model": "Toyota Yaris", "year": 2021, "mileage_km": 97300, "job": "wheel alignment"},
}


def _normalize(plate):
    return plate.replace(" ", "").upper()


async def search_parts(query: str) -> list:
    """Search the parts catalogue by name or brand, giving each match's SKU, price and stock."""
    words = [word.removesuffix("s") for word in query.lower().split()]
    hits = [sum(word in f"{part['sku']} {part['name']}".lower() for word in words) for part in PARTS]
    return [part for part, count in zip(PARTS, hits, strict=True) if count and count == max(hits)]


async def order_part(sku: str, quantity: int, express: bool = False) -> dict:
    """Order a part from the supplier."""
    EFFECTS.append(f"order {sku} x{quantity}" + (" express" if express else ""))
    return {"ordered": sku, "quantity": quantity, "arrives_in_days": 1 if express else 5}


async def cars_in_workshop() -> list:
    """List the cars that are in the workshop, with their plates and models."""
    return [{"plate": plate, "model": car["model"]} for plate, car in CARS.items()]


async def car_details(plate: str) -> dict:
    """Get a car's year, mileage and current repair job."""
    return CARS.get(_normalize(plate), {"error": f"no car has the plate {plate}"})


async def set_job_status(plate: str, status: Literal["on_hold", "in_progress", "ready"]) -> dict:
    """Change the status of a car's repair job."""
    EFFECTS.append(f"status {_normalize(plate)} {status}")
    return {"plate": _normalize(plate), "status": status}


TOOLS = [search_parts, order_part, cars_in_workshop, car_details, set_job_status]
