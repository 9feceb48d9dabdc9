"""A courier firm: parcels, drivers and pickup points. Model-written, and used for tuning."""

import json
from typing import Literal

EFFECTS = []
FIELDS = ("trackingNo", "recipient", "city", "weightKg", "status")
PARCELS = [
    dict(zip(FIELDS, row, strict=True))
    for row in [
        ("ZX40817", "Irene Walsh", "Leeds", 3, "at depot"),
        ("ZX40952", "Kofi Mensah", "York", 12, "at depot"),
        ("ZX41066", "Petra Vogel", "Sheffield", 7, "held at customs"),
        ("ZX41138", "Sam Duval", "Bradford", 19, "at depot"),
        ("ZX41270", "Alina Roy", "Hull", 1, "delivered"),
    ]
]
DRIVERS = [
    {"driverId": "drv_11", "name": "Marco", "vehicle": "van", "onShift": True, "stopsToday": 26},
    {"driverId": "drv_14", "name": "Yusuf", "vehicle": "cargo bike", "onShift": True, "stopsToday": 17},
    {"driverId": "drv_23", "name": "Hilda", "vehicle": "van", "onShift": False, "stopsToday": 0},
    {"driverId": "drv_30", "name": "Nadia", "vehicle": "scooter", "onShift": True, "stopsToday": 31},
]
POINTS = [
    {"pointCode": "pp-ar", "name": "Arcade Newsagent", "closes": "19:00"},
    {"pointCode": "pp-st", "name": "Station Lockers", "closes": "23:30"},
    {"pointCode": "pp-ri", "name": "Riverside Pharmacy", "closes": "18:15"},
]


def _find(rows, field, value):
    return next((row for row in rows if row[field].lower() == value.strip().lower()), None)


async def parcel_search(text: str) -> str:
    """Returns the parcels whose tracking number or recipient matches the text, as JSON."""
    text = text.strip().lower()
    found = [p for p in PARCELS if text in p["trackingNo"].lower() or text in p["recipient"].lower()]
    return json.dumps({"count": len(found), "results": found})


async def driver_list() -> str:
    """Returns all drivers with their vehicle, shift status and number of stops today, as JSON."""
    return json.dumps({"drivers": DRIVERS})


async def pickup_point_list() -> str:
    """Returns the pickup points and their closing times, as JSON."""
    return json.dumps({"points": POINTS})


async def parcel_assign(
    tracking_no: str, driver_id: str, service: Literal["standard", "express"] = "standard"
) -> str:
    """Assigns a parcel to a driver for delivery.

    :param tracking_no: the parcel's tracking number
    :param driver_id: a driverId from the driver list
    :param service: the delivery speed
    """
    parcel, driver = _find(PARCELS, "trackingNo", tracking_no), _find(DRIVERS, "driverId", driver_id)
    if not parcel or not driver:
        return json.dumps({"ok": False, "error": "DRIVER_NOT_FOUND" if parcel else "PARCEL_NOT_FOUND"})
    EFFECTS.append(f"assign {parcel['trackingNo']} {driver['driverId']} {service}")
    return json.dumps({"ok": True, "driver": driver["name"], "service": service})


async def parcel_redirect(tracking_no: str, point_code: str) -> str:
    """Redirects a parcel to a pickup point, where the recipient collects it.

    :param tracking_no: the parcel's tracking number
    :param point_code: a pointCode from the pickup point list
    """
    parcel, point = _find(PARCELS, "trackingNo", tracking_no), _find(POINTS, "pointCode", point_code)
    if not parcel or not point:
        return json.dumps({"ok": False, "error": "POINT_NOT_FOUND" if parcel else "PARCEL_NOT_FOUND"})
    EFFECTS.append(f"redirect {parcel['trackingNo']} {point['pointCode']}")
    return json.dumps({"ok": True, "collectAt": point["name"]})


TOOLS = [parcel_search, driver_list, pickup_point_list, parcel_assign, parcel_redirect]
