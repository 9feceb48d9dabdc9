"""A pharmacy: medicine stock, patients, refills and reminders. Model-written, and used for tuning."""

from typing import Literal

EFFECTS = []
MEDICINES = [
    {"name": "Ibuprofen", "price": 6, "packs_in_stock": 142, "shelf": "B4"},
    {"name": "Paracetamol", "price": 3, "packs_in_stock": 87, "shelf": "B2"},
    {"name": "Loratadine", "price": 9, "packs_in_stock": 26, "shelf": "D1"},
    {"name": "Cetirizine", "price": 8, "packs_in_stock": 53, "shelf": "D3"},
    {"name": "Omeprazole", "price": 13, "packs_in_stock": 38, "shelf": "F7"},
]
PATIENTS = [
    {"patient_id": "pt_8f2a", "name": "Grace Okafor", "email": "gokafor61@example.com", "age": 64},
    {"patient_id": "pt_31cd", "name": "Victor Lund", "email": "vl.home@example.org", "age": 71},
    {"patient_id": "pt_b790", "name": "Elena Marsh", "email": "lena_m@example.net", "age": 39},
]
PRESCRIPTIONS = {
    "pt_8f2a": [
        {"rx_number": "RX-550214", "medicine": "Metformin", "refills_left": 3},
        {"rx_number": "RX-550871", "medicine": "Lisinopril", "refills_left": 5},
    ],
    "pt_31cd": [
        {"rx_number": "RX-601339", "medicine": "Warfarin", "refills_left": 2},
        {"rx_number": "RX-601742", "medicine": "Atorvastatin", "refills_left": 4},
        {"rx_number": "RX-602056", "medicine": "Bisoprolol", "refills_left": 1},
    ],
    "pt_b790": [{"rx_number": "RX-713408", "medicine": "Levothyroxine", "refills_left": 6}],
}


async def check_stock(medicine: str) -> dict:
    """Get the price, stock level and shelf of an over-the-counter medicine by its English name."""
    for item in MEDICINES:
        if item["name"].lower().removesuffix("e") in medicine.lower():
            return item
    return {"error": "medicine not found", "medicine": medicine}


async def lookup_patient(name: str) -> dict:
    """Look up a patient's id, email address and age by name."""
    words = name.lower().split()
    for patient in PATIENTS:
        if words and all(word in patient["name"].lower() for word in words):
            return patient
    return {"error": "patient not found", "name": name}


async def get_prescriptions(patient_id: str) -> list | dict:
    """Return a patient's active prescriptions."""
    return PRESCRIPTIONS.get(patient_id.strip().lower(), {"error": "unknown patient id"})


async def request_refill(rx_number: str, home_delivery: bool = False) -> dict:
    """Queue a refill of a prescription, for pickup or for home delivery."""
    number = "RX-" + rx_number.strip().upper().removeprefix("RX").lstrip("- ")
    method = "delivery" if home_delivery else "pickup"
    EFFECTS.append(f"refill {number} {method}")
    if not any(rx["rx_number"] == number for each in PRESCRIPTIONS.values() for rx in each):
        return {"error": "unknown prescription number"}
    return {"rx_number": number, "status": "queued", "method": method}


async def send_reminder(email: str, topic: Literal["order_ready", "flu_shot", "unpaid_bill"]) -> dict:
    """Email one of the standard reminders to a patient."""
    address = email.strip().lower()
    EFFECTS.append(f"remind {address} {topic}")
    if "@" not in address:
        return {"error": "invalid email address"}
    return {"sent_to": address, "topic": topic}


TOOLS = [check_stock, lookup_patient, get_prescriptions, request_refill, send_reminder]
