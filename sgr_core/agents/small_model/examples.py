"""The worked examples that `execution.small_model` puts before the task, as earlier turns."""

from typing import NamedTuple

from sgr_core._text import Json
from sgr_core.agents.small_model.tool_hints import ToolHint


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
                ToolHint("name", "find_author"),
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
        ["book_price(title: string): Look up the price of a book."],
        "Who wrote the book Dracula?",
        [_answer("No, book_price is for prices, not authors.", "Bram Stoker")],
    ),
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
    ),
    Example(
        ["find_film(film_id: string): A film's year and minutes."],
        "Какой фильм длиннее, F12 или F40?",
        [
            Step(
                "Yes, find_film gives the facts, and I compare them.",
                "find_film",
                {"film_id": "F12"},
                "year: 1998, minutes: 95",
            ),
            Step("I still need F40.", "find_film", {"film_id": "F40"}, "year: 1971, minutes: 130"),
            _answer("130 is more than 95.", "F40"),
        ],
    ),
    Example(
        ["find_library(city: string): Find libraries in a city."],
        "Find a cinema in Leeds.",
        [_answer("No, find_library is for libraries, not cinemas.", "I cannot look up cinemas.")],
    ),
    Example(
        ["find_book(book_id: string): A book's details.", "divide(a: number, b: number): Divide a by b."],
        "How many days does book B31 take at 16 pages a day?",
        [
            Step(
                "Yes, find_book is for books.",
                "find_book",
                {"book_id": "B31"},
                "title: Tides, pages: 368",
                ToolHint("days", "divide"),
            ),
            Step("I still need the days.", "divide", {"a": 368, "b": 16}, "23"),
            _answer("It takes 23 days.", "23 days"),
        ],
    ),
]
