"""A car repair shop: cars, jobs and spare parts. Model-written, and used for tuning."""

EFFECTS = []
CARS = [
    {"plate": "KD-418", "model": "Skoda Octavia", "owner": "Nadia Ferris", "mileage_km": 142300},
    {"plate": "MT-902", "model": "Toyota Corolla", "owner": "Boris Lanin", "mileage_km": 88700},
    {"plate": "RW-357", "model": "Ford Transit", "owner": "Colin Abbott", "mileage_km": 203900},
    {"plate": "HS-664", "model": "Honda Jazz", "owner": "Priya Nair", "mileage_km": 156100},
    {"plate": "BL-275", "model": "Mazda CX-5", "owner": "Colin Abbott", "mileage_km": 41500},
]
JOBS = [
    {"job_id": 512, "plate": "KD-418", "work": "Replace clutch", "mechanic": "Marco", "quote": 640},
    {"job_id": 517, "plate": "MT-902", "work": "Wheel alignment", "mechanic": "Tessa", "quote": 75},
    {"job_id": 523, "plate": "RW-357", "work": "Replace timing belt", "mechanic": "Tessa", "quote": 720},
    {"job_id": 528, "plate": "HS-664", "work": "Repair exhaust", "mechanic": "Marco", "quote": 210},
    {"job_id": 534, "plate": "MT-902", "work": "Recharge air conditioning", "mechanic": "Ilya", "quote": 95},
]
PARTS = [
    {"sku": "PT-110", "name": "Oil filter", "price": 12, "in_stock": 18},
    {"sku": "PT-145", "name": "Brake pads", "price": 46, "in_stock": 6},
    {"sku": "PT-172", "name": "Spark plug", "price": 9, "in_stock": 0},
    {"sku": "PT-208", "name": "Battery", "price": 115, "in_stock": 3},
    {"sku": "PT-231", "name": "Wiper blade", "price": 14, "in_stock": 11},
    {"sku": "PT-266", "name": "Alternator", "price": 189, "in_stock": 0},
]


def _matches(query: str, *fields: str) -> bool:
    text = " ".join(fields).lower()
    return all(word.removesuffix("s") in text for word in query.lower().split())


async def find_cars(query: str = "") -> list[dict]:
    """Find customers' cars by plate, model or owner.

    Args:
        query: Text to look for. Leave empty to get all cars.
    """
    return [car for car in CARS if _matches(query, car["plate"], car["model"], car["owner"])]


async def list_jobs(plate: str = "") -> list[dict]:
    """List the open repair jobs, with the mechanic and the quoted price.

    Args:
        plate: Only the jobs for the car with this plate. Leave empty to get all jobs.
    """
    return [job for job in JOBS if _matches(plate, job["plate"])]


async def search_parts(query: str = "") -> list[dict]:
    """Search the spare parts for prices and stock.

    Args:
        query: A part's name or SKU. Leave empty to get all parts.
    """
    return [part for part in PARTS if _matches(query, part["sku"], part["name"])]


async def order_part(sku: str, quantity: int, express: bool = False) -> dict:
    """Order a spare part from the supplier.

    Args:
        sku: The part's SKU.
        quantity: How many to order.
        express: Deliver the next day instead of within a week.
    """
    sku = sku.strip().upper()
    if all(part["sku"] != sku for part in PARTS):
        return {"error": f"Unknown SKU: {sku}"}
    if quantity < 1:
        return {"error": "Quantity must be at least 1"}
    EFFECTS.append(f"order {sku} x{quantity}" + (" express" if express else ""))
    return {"ordered": sku, "quantity": quantity, "express": express}


async def finish_job(job_id: int) -> dict:
    """Mark a repair job as finished.

    Args:
        job_id: The job's number.
    """
    if all(job["job_id"] != job_id for job in JOBS):
        return {"error": f"Unknown job: {job_id}"}
    EFFECTS.append(f"finish {job_id}")
    return {"job_id": job_id, "status": "finished"}


TOOLS = [find_cars, list_jobs, search_parts, order_part, finish_job]
