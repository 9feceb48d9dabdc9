"""A mixed farm: cows, vet visits, fields and irrigation. Model-written, and used for tuning."""

EFFECTS = []
COWS = [
    {"tag": 4071, "name": "Bella", "breed": "Jersey", "barn": "east"},
    {"tag": 4126, "name": "Marta", "breed": "Holstein", "barn": "west"},
    {"tag": 4388, "name": "Poppy", "breed": "Ayrshire", "barn": "east"},
    {"tag": 4502, "name": "Greta", "breed": "Simmental", "barn": "west"},
    {"tag": 4659, "name": "Luna", "breed": "Guernsey", "barn": "west"},
]
RECORDS = {
    4071: {"weight_kg": 430, "milk_litres_per_day": 21, "born": 2020},
    4126: {"weight_kg": 655, "milk_litres_per_day": 34, "born": 2019},
    4388: {"weight_kg": 540, "milk_litres_per_day": 26, "born": 2021},
    4502: {"weight_kg": 710, "milk_litres_per_day": 23, "born": 2017},
    4659: {"weight_kg": 495, "milk_litres_per_day": 19, "born": 2022},
}
FIELDS = {
    "A1": {"crop": "wheat", "hectares": 42, "soil_moisture_percent": 31},
    "B2": {"crop": "potatoes", "hectares": 16, "soil_moisture_percent": 18},
    "C3": {"crop": "barley", "hectares": 57, "soil_moisture_percent": 27},
}


async def list_cows(barn: str | None = None) -> list:
    """List the cows with their ear tags, names and breeds, optionally only those in the east or west barn."""
    return [cow for cow in COWS if not barn or cow["barn"] in barn.lower()]


async def get_cow_record(tag: int) -> dict:
    """Get a cow's weight, daily milk yield and year of birth by her ear tag."""
    if tag not in RECORDS:
        return {"error": f"no cow has the tag {tag}"}
    return {"tag": tag, **RECORDS[tag]}


async def request_vet(tag: int, urgent: bool = False) -> dict:
    """Ask the vet to come and see the cow with this ear tag."""
    if tag not in RECORDS:
        return {"error": f"no cow has the tag {tag}"}
    EFFECTS.append(f"vet {tag}" + (" urgent" if urgent else ""))
    return {"tag": tag, "visit": "today" if urgent else "within three days"}


async def list_fields() -> list:
    """List the fields with their codes, crops, areas and soil moisture."""
    return [{"code": code, **field} for code, field in FIELDS.items()]


async def start_irrigation(field_code: str, minutes: int) -> dict:
    """Water a field for the given number of minutes."""
    code = field_code.strip().upper()
    if code not in FIELDS:
        return {"error": f"no field has the code {field_code}"}
    EFFECTS.append(f"irrigate {code} {minutes}min")
    return {"field": code, "watering": True, "minutes": minutes}


TOOLS = [list_cows, get_cow_record, request_vet, list_fields, start_irrigation]
