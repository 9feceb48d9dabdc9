"""A sports club: tools that act, lists, JSON results and Russian. Model-written, and used for tuning."""

EFFECTS = []
MEMBERS = {"lena": ("M204", "+4915550101"), "pavel": ("M377", "+4915550188"), "sam": ("M519", "+4915550143")}
CLASSES = {
    "C31": {"sport": "yoga", "coach": "Anika", "free_places": 4, "price": 15},
    "C47": {"sport": "boxing", "coach": "Boris", "free_places": 9, "price": 22},
    "C58": {"sport": "rowing", "coach": "Chen", "free_places": 2, "price": 18},
}


async def member_card(first_name: str) -> dict:
    """Give a member's id and phone number."""
    if first_name.lower() not in MEMBERS:
        return {"error": "unknown member"}
    return dict(zip(("member_id", "phone"), MEMBERS[first_name.lower()], strict=True))


async def timetable() -> list:
    """Give today's classes: the id and sport of each."""
    return [{"class_id": id, "sport": each["sport"]} for id, each in CLASSES.items()]


async def class_details(class_id: str) -> dict:
    """Give a class's coach, free places and price."""
    return CLASSES.get(class_id, {"error": "unknown class"})


async def book(member_id: str, class_id: str, voucher: str | None = None) -> dict:
    """Book a place in a class for a member."""
    EFFECTS.append(f"book {member_id} {class_id}" + (f" with {voucher}" if voucher else ""))
    return {"booked": True}


async def send_sms(phone: str, message: str) -> dict:
    """Send a text message to a phone number."""
    EFFECTS.append(f"sms {phone}")
    return {"delivered": True}


TOOLS = [member_card, timetable, class_details, book, send_sms]
