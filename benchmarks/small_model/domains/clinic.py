"""A vet's clinic. Model-written, and used for tuning."""

EFFECTS = []
PETS = {
    "biscuit": {"species": "dog", "breed": "beagle", "age": 7, "weight_kg": 13.4, "allergy": "penicillin"},
    "luna": {"species": "cat", "breed": "siamese", "age": 11, "weight_kg": 3.8, "allergy": None},
    "rocky": {"species": "dog", "breed": "boxer", "age": 4, "weight_kg": 29.5, "allergy": "chicken"},
    "pepper": {"species": "rabbit", "breed": "lop", "age": 2, "weight_kg": 1.9, "allergy": None},
}
SCHEDULE = {
    "monday": [
        {"visit": 5821, "time": "09:00", "pet": "Luna", "reason": "blood test"},
        {"visit": 5837, "time": "11:30", "pet": "Rocky", "reason": "limping"},
        {"visit": 5809, "time": "15:00", "pet": "Pepper", "reason": "nail trim"},
    ],
    "tuesday": [],
    "wednesday": [
        {"visit": 5864, "time": "10:15", "pet": "Biscuit", "reason": "vaccination"},
        {"visit": 5852, "time": "16:45", "pet": "Luna", "reason": "dental check"},
    ],
    "thursday": [],
    "friday": [
        {"visit": 5876, "time": "08:30", "pet": "Pepper", "reason": "check-up"},
        {"visit": 5893, "time": "14:20", "pet": "Rocky", "reason": "x-ray"},
    ],
}


async def patient_chart(pet_name: str) -> dict:
    """Read a pet's chart: species, breed, age, weight and allergy."""
    return PETS.get(pet_name.lower(), {"error": f"no patient is called {pet_name}"})


async def day_schedule(weekday: str) -> list | dict:
    """List this week's visits on a day, Monday to Friday."""
    return SCHEDULE.get(weekday.lower(), {"error": f"weekday must be one of: {', '.join(SCHEDULE)}"})


async def cancel_visit(visit_number: int, late_fee: int | None = None) -> str:
    """Cancel a visit, optionally charging a late cancellation fee."""
    EFFECTS.append(f"cancel {visit_number}" + (f" fee {late_fee}" if late_fee else ""))
    return f"Visit {visit_number} is cancelled." + (f" Charged {late_fee}." if late_fee else "")


async def record_weight(pet_name: str, kg: float) -> str:
    """Write a pet's new weight in its chart."""
    EFFECTS.append(f"weigh {pet_name.lower()} {float(kg):g}")
    return f"Saved: {pet_name} weighs {kg} kg."


TOOLS = [patient_chart, day_schedule, cancel_visit, record_weight]
