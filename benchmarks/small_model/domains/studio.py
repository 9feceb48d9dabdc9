"""A recording studio: rooms, sessions, clients and mixes. Model-written, and used for tuning."""

from typing import Literal

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday"]
Room = Literal["loft", "cellar", "booth"]

EFFECTS = []
ROOMS = {
    "loft": {"hourly_rate": 65, "area_m2": 42, "microphones": ["Neumann U87", "Shure SM57", "Royer R-121"]},
    "cellar": {"hourly_rate": 80, "area_m2": 35, "microphones": ["AKG C414", "Sennheiser MD421"]},
    "booth": {"hourly_rate": 35, "area_m2": 6, "microphones": ["Rode NT1"]},
}
SESSIONS = [
    {"id": "ses_7k2", "day": "monday", "start": "10:00", "room": "loft", "artist": "Paper Foxes"},
    {"id": "ses_m41", "day": "tuesday", "start": "11:00", "room": "booth", "artist": "Mira Holt"},
    {"id": "ses_q9d", "day": "tuesday", "start": "15:00", "room": "cellar", "artist": "Velvet Radio"},
    {"id": "ses_b58", "day": "thursday", "start": "12:00", "room": "loft", "artist": "Oscar Lind"},
    {"id": "ses_x3f", "day": "thursday", "start": "18:00", "room": "cellar", "artist": "Paper Foxes"},
]
CLIENTS = [
    {"name": "Paper Foxes", "email": "band@foxden.example", "balance_due": 390},
    {"name": "Mira Holt", "email": "mh.sings@post.example", "balance_due": 175},
    {"name": "Velvet Radio", "email": "manager@vrmusic.example", "balance_due": 0},
    {"name": "Oscar Lind", "email": "olind82@mail.example", "balance_due": 520},
]


async def get_room(room: Room) -> dict:
    """Get a room's hourly rate, floor area and microphones."""
    return {"room": room, **ROOMS[room]}


async def get_schedule(day: Day | None = None) -> list[dict]:
    """List this week's sessions, optionally for one day only."""
    return [session for session in SESSIONS if day in (None, session["day"])]


async def search_clients(query: str) -> dict:
    """Search clients by name, returning their email address and unpaid balance."""
    return {"matches": [client for client in CLIENTS if query.strip().lower() in client["name"].lower()]}


async def cancel_session(session_id: str) -> dict:
    """Cancel a booked session."""
    EFFECTS.append(f"cancel {session_id}")
    if all(session["id"] != session_id for session in SESSIONS):
        return {"ok": False, "error": "session not found"}
    return {"ok": True, "cancelled": session_id}


async def send_latest_mix(email: str, audio_format: Literal["mp3", "wav", "flac"] = "mp3") -> dict:
    """Email a client a download link to their latest mix."""
    address = email.strip().lower()
    EFFECTS.append(f"mix {address} {audio_format}")
    if all(client["email"] != address for client in CLIENTS):
        return {"ok": False, "error": "no client has this email address"}
    return {"ok": True, "sent_to": address, "format": audio_format}


TOOLS = [get_room, get_schedule, search_clients, cancel_session, send_latest_mix]
