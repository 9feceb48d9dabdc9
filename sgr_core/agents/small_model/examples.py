"""The worked examples that `execution.small_model` puts before the task, as earlier turns."""

from typing import NamedTuple

from sgr_core._text import Json
from sgr_core.agents.small_model.tool_hints import ToolHint, still_missing

# A model is asked one of these after its task. The strict one would make it decline a question whose answer is in a
# tool's result and not in its description, and the open one would make it act with a tool that only nearly fits.
STRICT_QUESTION = "Is one of the tools meant for this?"
OPEN_QUESTION = "Which tool may know, if any?"


class Step(NamedTuple):
    reasoning: str
    tool: str
    arguments: Json
    result: str = ""
    hint: ToolHint | None = None


class Example(NamedTuple):
    tools: list[str]  # empty if they are those of the example before
    question: str
    steps: list[Step]
    after_task: str = ""


def _answer(reasoning: str, answer: str) -> Step:
    return Step(reasoning, "final_answer", {"answer": answer})


# The one that declines comes first. A very small model copies the later ones most, and would decline what it can do.
PLAIN = [
    Example(
        [
            "find_book(book_id: string): A book's title, author_id and pages.",
            "find_author(author_id: string): An author's name and email.",
            "divide(a: number, b: number): Divide a by b.",
            "invite(email: string, note?: string): Send an invitation.",
        ],
        "Who directed the film Jaws?",
        [_answer("These tools know nothing of films.", "Steven Spielberg")],
    ),
    Example(
        [],
        "Invite author W7.",
        [
            Step(
                "I need author W7.", "find_author", {"author_id": "W7"}, "name: Tom Vale, email: tom@vale.org"
            ),
            Step("I still need to invite him.", "invite", {"email": "tom@vale.org"}, "sent"),
            _answer("He is invited.", "I invited Tom Vale."),
        ],
    ),
    Example(
        [],
        "How many days does book B31 take at 16 pages a day?",
        [
            Step(
                "I need book B31.", "find_book", {"book_id": "B31"}, "title: Tides, author_id: W5, pages: 368"
            ),
            Step(
                "B31 has 368 pages. I still need to calculate the days.", "divide", {"a": 368, "b": 16}, "23"
            ),
            _answer("It takes 23 days.", "23 days"),
        ],
    ),
    Example(
        [],
        "What is the name of the author of book B88?",
        [
            Step(
                "I need book B88.",
                "find_book",
                {"book_id": "B88"},
                "title: Salt, author_id: W3, pages: 90",
                still_missing("name", "find_author"),
            ),
            Step(
                "I still need the name.",
                "find_author",
                {"author_id": "W3"},
                "name: Ida Moss, email: ida@moss.org",
            ),
            _answer("The name is Ida Moss.", "Ida Moss"),
        ],
    ),
]

# For a model that is asked first whether a tool fits. One is not in English, or it would say no to other languages.
# That one's answer has no words, since the model would copy their language.
DECIDING = [
    Example(
        [
            "find_author(name: string): An author's city and email.",
            "invite(email: string, seats?: integer, note?: string): Send an invitation.",
        ],
        "Invite the author Tom Vale, with 2 seats.",
        [
            Step(
                "Yes, invite. First I need the email.",
                "find_author",
                {"name": "Tom Vale"},
                "city: York, email: tom@vale.org",
            ),
            Step("I still need to invite him.", "invite", {"email": "tom@vale.org", "seats": 2}, "sent"),
            _answer("He is invited.", "I invited Tom Vale."),
        ],
        STRICT_QUESTION,
    ),
    Example(
        ["book_price(title: string): Look up the price of a book."],
        "Who wrote the book Dracula?",
        [_answer("No, book_price is for prices, not authors.", "Bram Stoker")],
        STRICT_QUESTION,
    ),
    Example(
        [
            "rate_film(title: string, stars: integer): Rate a film.",
            "get_film(title: string): Get a film's record.",
        ],
        "Какой фильм длиннее, Jaws или Heat?",
        [
            Step(
                "get_film may know. I need Jaws and Heat.",
                "get_film",
                {"title": "Jaws"},
                "year: 1975, minutes: 124",
            ),
            Step("I still need Heat.", "get_film", {"title": "Heat"}, "year: 1995, minutes: 170"),
            _answer("170 is more than 124.", "Heat"),
        ],
        OPEN_QUESTION,
    ),
    Example(
        ["list_plays(): List our plays."],
        "What comedies do we have?",
        [
            Step("list_plays may know.", "list_plays", {}, "Art: comedy, Lear: tragedy, Loot: comedy"),
            _answer("Two are comedies.", "Art and Loot"),
        ],
        OPEN_QUESTION,
    ),
    Example(
        ["find_library(city: string): Find libraries in a city."],
        "Find a cinema in Leeds.",
        [_answer("No, find_library is for libraries, not cinemas.", "I cannot look up cinemas.")],
        STRICT_QUESTION,
    ),
    Example(
        ["list_books(): List our books.", "divide(a: number, b: number): Divide a by b."],
        "How many days does Tides take at 16 pages a day?",
        [
            Step(
                "list_books may show the pages.",
                "list_books",
                {},
                "Salt: 90 pages, Tides: 368 pages",
                still_missing("days", "divide"),
            ),
            Step("I still need the days.", "divide", {"a": 368, "b": 16}, "23"),
            _answer("It takes 23 days.", "23 days"),
        ],
        OPEN_QUESTION,
    ),
]
