"""A print shop: jobs, printers and paper. Model-written, and not used for tuning."""

EFFECTS = []
JOBS = {
    5102: {"customer": "Oakwood School", "item": "brochures", "copies": 400, "total": 260, "state": "queued"},
    5107: {"customer": "Rita Alvarez", "item": "invitations", "copies": 120, "total": 84, "state": "ready"},
    5111: {"customer": "Summit Yoga", "item": "flyers", "copies": 1500, "total": 175, "state": "queued"},
    5116: {"customer": "Oakwood School", "item": "posters", "copies": 30, "total": 96, "state": "queued"},
    5120: {"customer": "Victor Lane", "item": "menus", "copies": 60, "total": 138, "state": "ready"},
}
PRINTERS = [
    {"printer": "Canon", "pages_per_minute": 65, "max_size": "A3", "toner_percent": 72},
    {"printer": "Ricoh", "pages_per_minute": 90, "max_size": "A4", "toner_percent": 38},
    {"printer": "Xerox", "pages_per_minute": 45, "max_size": "A2", "toner_percent": 54},
]
PAPER = {
    "P-10": {"name": "plain A4", "reams_in_stock": 58, "price_per_ream": 5},
    "P-22": {"name": "glossy A4", "reams_in_stock": 6, "price_per_ream": 14},
    "P-35": {"name": "matte A3", "reams_in_stock": 23, "price_per_ream": 19},
    "P-48": {"name": "kraft A4", "reams_in_stock": 2, "price_per_ream": 11},
}


async def search_jobs(customer: str = "", state: str = "") -> dict:
    """Search the current print jobs.

    :param customer: part of the customer's name; empty for every customer
    :param state: "queued" or "ready" (printed, awaiting pickup); empty for both
    :return: the matching jobs
    """
    jobs = [
        {"job_number": number, **job}
        for number, job in JOBS.items()
        if customer.strip().lower() in job["customer"].lower() and state.strip().lower() in job["state"]
    ]
    return {"count": len(jobs), "jobs": jobs}


async def printer_overview() -> dict:
    """Show each printer's speed, largest sheet size and toner level."""
    return {"printers": PRINTERS}


async def paper_inventory() -> dict:
    """Show each kind of paper with its SKU, stock and price."""
    return {"paper": [{"sku": sku, **paper} for sku, paper in PAPER.items()]}


async def start_job(job_number: int, double_sided: bool = False) -> dict:
    """Start printing a queued job.

    :param job_number: number of the job
    :param double_sided: print on both sides of the sheet
    """
    if job_number not in JOBS or JOBS[job_number]["state"] != "queued":
        return {"success": False, "reason": f"Job {job_number} is not in the queue."}
    EFFECTS.append(f"start {job_number}" + (" double-sided" if double_sided else ""))
    return {"success": True, "printing": job_number, "double_sided": double_sided}


async def mark_collected(job_number: int) -> dict:
    """Close a ready job once the customer has picked it up.

    :param job_number: number of the job
    """
    if job_number not in JOBS or JOBS[job_number]["state"] != "ready":
        return {"success": False, "reason": f"Job {job_number} is not awaiting pickup."}
    EFFECTS.append(f"collected {job_number}")
    return {"success": True, "collected": job_number}


async def reorder_paper(sku: str, reams: int) -> dict:
    """Order paper from the supplier.

    :param sku: the paper's SKU, e.g. P-99
    :param reams: how many reams to order
    """
    sku = sku.strip().upper()
    if sku not in PAPER:
        return {"success": False, "reason": f"Unknown SKU {sku}."}
    if reams < 1:
        return {"success": False, "reason": "Order at least one ream."}
    EFFECTS.append(f"reorder {sku} x{reams}")
    return {"success": True, "paper": PAPER[sku]["name"], "reams": reams}


TOOLS = [search_jobs, printer_overview, paper_inventory, start_job, mark_collected, reorder_paper]
