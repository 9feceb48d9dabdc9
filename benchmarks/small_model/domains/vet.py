"""A vet clinic: patients, vaccines, visits and refills. Model-written, and used for tuning."""

EFFECTS = []
PETS = {
    "P-204": {"name": "Biscuit", "species": "dog", "owner": "Laura Finch", "weight_kg": 27},
    "P-219": {"name": "Mango", "species": "cat", "owner": "Omar Haddad", "weight_kg": 5},
    "P-233": {"name": "Rufus", "species": "dog", "owner": "Greta Lind", "weight_kg": 34},
    "P-258": {"name": "Clover", "species": "rabbit", "owner": "Omar Haddad", "weight_kg": 2},
    "P-271": {"name": "Pixel", "species": "cat", "owner": "Denis Orlov", "weight_kg": 4},
}
RECORDS = {
    "P-204": {"vaccines": ["rabies", "distemper", "leptospirosis"], "prescriptions": ["carprofen"]},
    "P-219": {"vaccines": ["rabies", "calicivirus"], "prescriptions": ["methimazole"]},
    "P-233": {"vaccines": ["rabies", "parvovirus"], "prescriptions": ["gabapentin", "apoquel"]},
    "P-258": {"vaccines": ["myxomatosis"], "prescriptions": []},
    "P-271": {"vaccines": ["panleukopenia"], "prescriptions": ["prednisolone"]},
}
FEES = {"check-up": 45, "vaccination": 38, "microchip": 29, "x-ray": 110, "ultrasound": 85, "dental": 160}
SLOTS = {"S1": "Monday 09:30", "S2": "Monday 15:00", "S3": "Wednesday 11:15", "S4": "Friday 16:45"}


async def search_patients(query: str) -> list[dict]:
    """Search the clinic's patients.

    Args:
        query: All or part of a pet's name or its owner's name.
    """
    query = query.strip().lower()
    return [
        {"pet_id": pet_id, **pet}
        for pet_id, pet in PETS.items()
        if query in pet["name"].lower() or query in pet["owner"].lower()
    ]


async def get_medical_record(pet_id: str) -> dict:
    """Get a pet's vaccines and current prescriptions.

    Args:
        pet_id: The patient's id, such as P-100.
    """
    pet_id = pet_id.strip().upper()
    if pet_id not in PETS:
        return {"error": f"No patient has the id {pet_id}"}
    return {"pet_id": pet_id, "name": PETS[pet_id]["name"], **RECORDS[pet_id]}


async def get_fees() -> dict:
    """Get the fee for each procedure, in dollars."""
    return FEES


async def get_open_slots() -> list[dict]:
    """Get the appointment slots that are still open."""
    return [{"slot_id": slot_id, "time": time} for slot_id, time in SLOTS.items()]


async def book_visit(pet_id: str, slot_id: str, house_call: bool = False) -> dict:
    """Book a visit for a pet.

    Args:
        pet_id: The patient's id.
        slot_id: The id of an open slot.
        house_call: Whether the vet goes to the owner's home.
    """
    pet_id, slot_id = pet_id.strip().upper(), slot_id.strip().upper()
    if pet_id not in PETS:
        return {"error": f"No patient has the id {pet_id}"}
    if slot_id not in SLOTS:
        return {"error": f"No open slot has the id {slot_id}"}
    EFFECTS.append(f"visit {pet_id} {slot_id}" + (" home" if house_call else ""))
    return {"booked": PETS[pet_id]["name"], "time": SLOTS[slot_id], "house_call": house_call}


async def refill_prescription(pet_id: str, drug: str) -> dict:
    """Order a refill of one of a pet's current prescriptions.

    Args:
        pet_id: The patient's id.
        drug: The drug's name, as in the medical record.
    """
    pet_id, drug = pet_id.strip().upper(), drug.strip().lower()
    if pet_id not in PETS:
        return {"error": f"No patient has the id {pet_id}"}
    if drug not in RECORDS[pet_id]["prescriptions"]:
        return {"error": f"{pet_id} has no prescription for {drug}"}
    EFFECTS.append(f"refill {pet_id} {drug}")
    return {"pet_id": pet_id, "drug": drug, "status": "ordered"}


TOOLS = [search_patients, get_medical_record, get_fees, get_open_slots, book_visit, refill_prescription]
