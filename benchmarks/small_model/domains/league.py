"""An amateur football league: teams, players and matches. Model-written, and used for tuning."""

EFFECTS = []
TABLE = [
    {"team": "Rovers", "played": 9, "points": 22, "goals_for": 21, "goals_against": 8},
    {"team": "Dynamo", "played": 9, "points": 17, "goals_for": 16, "goals_against": 12},
    {"team": "Falcons", "played": 9, "points": 9, "goals_for": 19, "goals_against": 23},
    {"team": "Athletic", "played": 9, "points": 4, "goals_for": 7, "goals_against": 20},
]
PLAYERS = {
    104: {"name": "Tom Baker", "team": "Rovers", "position": "forward", "goals": 8},
    109: {"name": "Luis Ortega", "team": "Rovers", "position": "midfielder", "goals": 5},
    203: {"name": "Ivan Petrov", "team": "Dynamo", "position": "forward", "goals": 6},
    208: {"name": "Sam Nolan", "team": "Dynamo", "position": "goalkeeper", "goals": 0},
    302: {"name": "Marco Romano", "team": "Falcons", "position": "forward", "goals": 11},
    307: {"name": "Ben Carter", "team": "Falcons", "position": "defender", "goals": 1},
    405: {"name": "Ali Demir", "team": "Athletic", "position": "midfielder", "goals": 3},
}
MATCHES = {
    "M19": {"home": "Rovers", "away": "Dynamo", "date": "2025-05-10", "ground": "Mill Lane"},
    "M20": {"home": "Falcons", "away": "Athletic", "date": "2025-05-11", "ground": "Victoria Park"},
    "M21": {"home": "Athletic", "away": "Rovers", "date": "2025-05-17", "ground": "Canal Field"},
    "M22": {"home": "Dynamo", "away": "Falcons", "date": "2025-05-18", "ground": "Station Road"},
}


async def standings() -> list[dict]:
    """Return the current league table."""
    return TABLE


async def fixtures(team: str = "") -> list[dict]:
    """Return the matches that have no result yet.

    :param team: keep only this team's matches
    """
    return [
        {"match_id": key, **match}
        for key, match in MATCHES.items()
        if team.strip().lower() in f"{match['home']} {match['away']}".lower()
    ]


async def players(search: str) -> list[dict]:
    """Return registered players with their team, position and goals this season.

    :param search: part of a player's name or a team's name
    """
    return [
        {"player_id": key, **player}
        for key, player in PLAYERS.items()
        if search.strip().lower() in f"{player['name']} {player['team']}".lower()
    ]


async def submit_result(match_id: str, home_goals: int, away_goals: int) -> dict:
    """Save the final score of a match."""
    key = match_id.strip().upper()
    if key not in MATCHES:
        return {"status": "error", "message": f"There is no match {match_id}."}
    EFFECTS.append(f"result {key} {home_goals}-{away_goals}")
    match = MATCHES[key]
    return {"status": "saved", "score": f"{match['home']} {home_goals}-{away_goals} {match['away']}"}


async def suspend(player_id: int, matches: int = 1) -> dict:
    """Ban a player from the next matches.

    :param player_id: the player's registration number
    :param matches: how many matches the ban lasts
    """
    if player_id not in PLAYERS:
        return {"status": "error", "message": f"There is no player {player_id}."}
    EFFECTS.append(f"suspend {player_id} for {matches}")
    return {"status": "suspended", "player": PLAYERS[player_id]["name"], "matches": matches}


TOOLS = [standings, fixtures, players, submit_result, suspend]
