"""A school office: students, classes, absences and clubs. Model-written, and only for measuring."""

EFFECTS = []
STUDENTS = [
    {"id": 1042, "name": "Amelia Hart", "class": "5A", "parent_phone": "555-0134", "days_missed": 3},
    {"id": 1187, "name": "Daniel Okafor", "class": "5A", "parent_phone": "555-0178", "days_missed": 9},
    {"id": 1263, "name": "Priya Nair", "class": "6D", "parent_phone": "555-0152", "days_missed": 4},
    {"id": 1319, "name": "Lucas Moreno", "class": "6D", "parent_phone": "555-0119", "days_missed": 11},
    {"id": 1475, "name": "Nina Petrova", "class": "6D", "parent_phone": "555-0196", "days_missed": 0},
    {"id": 1528, "name": "Oscar Lind", "class": "7F", "parent_phone": "555-0161", "days_missed": 6},
]
CLASSES = {
    "5A": {"teacher": "Helen Brooks", "room": 108},
    "6D": {"teacher": "Martin Vance", "room": 214},
    "7F": {"teacher": "Irene Walsh", "room": 305},
}
CLUBS = [
    {"id": 21, "name": "Chess", "day": "Monday", "fee_per_term": 30},
    {"id": 34, "name": "Drama", "day": "Thursday", "fee_per_term": 45},
    {"id": 52, "name": "Robotics", "day": "Wednesday", "fee_per_term": 85},
]


async def find_student(query: str) -> list:
    """Find students by name or ID, with their class, parent's phone and days missed this year."""
    words = query.lower().split()
    hits = [sum(word in f"{each['id']} {each['name']}".lower() for word in words) for each in STUDENTS]
    return [each for each, count in zip(STUDENTS, hits, strict=True) if count and count == max(hits)]


async def get_class(class_name: str) -> dict:
    """Get a class's teacher, room and students."""
    name = class_name.upper().replace("CLASS", "").replace(" ", "")
    if name not in CLASSES:
        return {"error": f"there is no class {class_name}"}
    students = [{"id": each["id"], "name": each["name"]} for each in STUDENTS if each["class"] == name]
    return {"class": name, **CLASSES[name], "students": students}


async def list_clubs() -> list:
    """List the after-school clubs, with their meeting days and fees."""
    return CLUBS


async def record_absence(student_id: int, days: int = 1) -> dict:
    """Record that a student is absent, starting today."""
    EFFECTS.append(f"absence {student_id} x{days}")
    return {"student_id": student_id, "days": days, "recorded": True}


async def enroll_in_club(student_id: int, club_id: int) -> dict:
    """Sign a student up for an after-school club."""
    EFFECTS.append(f"enroll {student_id} in {club_id}")
    return {"student_id": student_id, "club_id": club_id, "enrolled": True}


TOOLS = [find_student, get_class, list_clubs, record_absence, enroll_in_club]
