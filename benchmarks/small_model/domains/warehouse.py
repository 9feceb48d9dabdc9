"""A warehouse: pallets, storage zones and shipments to customers. Model-written, and used for tuning."""

EFFECTS = []
PALLETS = {
    "P0417": {"goods": "ceramic tiles", "zone": "A", "boxes": 48, "weight_kg": 860},
    "P0562": {"goods": "copper cable", "zone": "A", "boxes": 22, "weight_kg": 615},
    "P0733": {"goods": "coffee", "zone": "B", "boxes": 64, "weight_kg": 390},
    "P0798": {"goods": "rice", "zone": "B", "boxes": 36, "weight_kg": 720},
    "P0841": {"goods": "olive oil", "zone": "B", "boxes": 55, "weight_kg": 505},
    "P0926": {"goods": "printer paper", "zone": "C", "boxes": 40, "weight_kg": 480},
}
CUSTOMERS = [
    {"account": "ACC/LDS/07", "company": "Northgate Builders", "city": "Leeds"},
    {"account": "ACC/BRS/19", "company": "Harbour Foods", "city": "Bristol"},
    {"account": "ACC/YRK/42", "company": "Quill Office Supply", "city": "York"},
]
ZONES = ("A", "B", "C", "D")


def _zone(text):
    return text.upper().removeprefix("ZONE").strip()


async def zone_inventory(zone: str | None = None) -> dict:
    """Show the pallets stored in a zone (A to D), or in the whole warehouse if no zone is given."""
    pallets = [
        {"pallet_id": pallet_id, "goods": pallet["goods"], "zone": pallet["zone"]}
        for pallet_id, pallet in PALLETS.items()
        if not zone or pallet["zone"] == _zone(zone)
    ]
    return {"count": len(pallets), "pallets": pallets}


async def get_pallet(pallet_id: str) -> dict:
    """Fetch a pallet's goods, zone, box count and weight."""
    pallet_id = pallet_id.strip().upper()
    if pallet_id not in PALLETS:
        return {"ok": False, "reason": f"unknown pallet {pallet_id}"}
    return {"pallet_id": pallet_id, **PALLETS[pallet_id]}


async def search_customers(text: str = "") -> list:
    """Search customer accounts by company name or city, or list them all."""
    words = text.lower().split()
    return [c for c in CUSTOMERS if all(word in f"{c['company']} {c['city']}".lower() for word in words)]


async def move_pallet(pallet_id: str, to_zone: str) -> dict:
    """Create a forklift job that moves a pallet to another zone."""
    pallet_id, to_zone = pallet_id.strip().upper(), _zone(to_zone)
    EFFECTS.append(f"move {pallet_id} {to_zone}")
    if pallet_id not in PALLETS or to_zone not in ZONES:
        return {"ok": False, "reason": "unknown pallet or zone"}
    return {"ok": True, "pallet_id": pallet_id, "to_zone": to_zone}


async def ship_pallet(pallet_id: str, account: str, insured: bool = False) -> dict:
    """Book the shipment of a pallet to a customer account."""
    pallet_id, account = pallet_id.strip().upper(), account.strip().upper()
    EFFECTS.append(f"ship {pallet_id} {account}" + (" insured" if insured else ""))
    if pallet_id not in PALLETS or not any(c["account"] == account for c in CUSTOMERS):
        return {"ok": False, "reason": "unknown pallet or account"}
    return {"ok": True, "pallet_id": pallet_id, "account": account, "insured": insured}


TOOLS = [zone_inventory, get_pallet, search_customers, move_pallet, ship_pallet]
