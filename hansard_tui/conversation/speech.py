"""What a text in the user's role holds: one person's words, several people's, or a machine's."""

import re
from datetime import datetime

from msgspec import Struct

# Why a text is not a person's. Each is also the title of its note.
AUTOMATIC = "Sent to the agent, not by a person: "
TIMER = "Sent by a timer, not by a person: "
FEEDBACK = "The application's own feedback to the model: "
OBSERVATION = "A tool's output, sent as a user message: "
OTHER_AGENT = "What another agent did, sent as a user message: "
SUMMARY = "Summary that replaced the earlier history: "
PASTED = "Put beside the message, and not known to be the person's words: "
MIXED = "A prompt in which a person's words cannot be told from the documents: "
PARENT_PROMPT = "Prompt from the parent agent: "
# After these the model is still working for whoever asked before.
FOLLOW_UPS = (FEEDBACK, OBSERVATION, OTHER_AGENT, SUMMARY)

# How libraries begin what they write themselves.
_MACHINE_OPENINGS = {
    TIMER: (r"<heartbeat>", r"Automation: .*\nAutomation ID: "),
    FEEDBACK: (
        r".*\n<pyai:retry_feedback>",  # Pydantic AI
        r"(?s:(?:Validation feedback:|\d+ validation errors?:).*Fix the errors and try again\.\Z)",
        r"Validation Error found:\n|Recall the function correctly|Correct your JSON ONLY RESPONSE",  # Instructor
        r"(?s:(?:Call id: \S+\n)?Error:\n.*\nNow let's retry: )",  # smolagents
    ),
    OBSERVATION: (r"(?:Call id: \S+\n)?Observation:\s", r"<(?:tool_response|tool_result|function_results)[ >]"),
    OTHER_AGENT: (r"For context:(?: below is a transcript of what another agent did|\s*\[[^\]\n]+\] )",),  # ADK
    SUMMARY: (r"Here is a summary of the conversation to date:",),  # LangChain
}
_MACHINES = {title: re.compile("|".join(openings)) for title, openings in _MACHINE_OPENINGS.items()}
_TASK_HEADING = "New task:\n"  # smolagents

_DOCUMENT_TAG = re.compile(r"<(context|documents?|sources?|search_results|retrieved_\w+)(?: [^<>]{0,200})?>")
_DOCUMENT_HEADING = re.compile(
    r"^[#* ]{0,6}(?:(?:retrieved|relevant) )?(?:context|documents?|sources|passages|search results)(?:\**:|\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
_STOCK_PROMPT = re.compile(
    r"Context information is below|Use the following (?:pieces of )?(?:retrieved )?context"
    r"|Answer the (?:following )?question (?:based (?:only )?on|using) the (?:following|provided) context"
)
_QUESTION = re.compile(
    r"^[#* ]{0,6}(?:user(?:'s)? )?(?:question|query)(?:\**:\**|[ ]*$)|<(?:question|query|user_query)>",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION_END = re.compile(r"\n(?:Helpful )?Answer:\s*\Z|</(?:question|query|user_query)>")

_TIME = r"(?:\[[^\]\n]{0,12}\d:\d\d[^\]\n]{0,24}\] )?"
BRACKETED_NAME = re.compile(_TIME + r"\[([^\[\]\n]{1,40})\]: ")
_PLAIN_NAME = re.compile(_TIME + r"@?([^\W\d_][\w.'@-]{0,39}(?: [^\W\d_][\w.'-]{0,19}){0,2})(?:: |：)")
# Words that people and programs put before a colon, and that are nobody's name.
_LABEL_WORDS = """
a action address agent ai amount answer args assistant attention background body bot btw bug caution cc chore code
command comment content context correction customer data date debug description details docs document edit email error
example exception expected fatal feat feedback file fix followup format from fyi goal help hint host human id idea
important info input instruction instructions issue item language link location log message model name nb next note
notes objective observation order output password path phone plan port price priority problem prompt ps q query
question re reason ref refactor reminder reply request response result role rule rules source status step steps
subject summary system task test text thought ticket time tip title tl to todo tool topic total traceback translate
type update urgent url usage user version warn warning
"""
_LABELS = frozenset(_LABEL_WORDS.split())


class Utterance(Struct):
    text: str
    name: str | None = None  # None leaves it to whoever the log says sent the text
    machine: str | None = None  # why it is not a person's
    from_text: bool = False  # the name was read from the text
    # Known only of a message that was relayed from a chat.
    sender_id: str | None = None
    message_id: str | None = None
    reply_to_id: str | None = None
    thread: str | None = None
    sent: datetime | None = None
    quoted: bool = False  # it was shown as chat history, and not sent to the agent


def machine_text(text: str) -> str | None:
    """Why this is a library's text and not a person's, if it is."""
    return next((title for title, opening in _MACHINES.items() if opening.match(text)), None)


class Speech:
    """Reads the user texts of one conversation, in order. Each utterance's text is a piece of the text given."""

    def __init__(self) -> None:
        # An application that writes names writes them every time. Without that habit, `word: ` is just text.
        self._names_every_message = True
        self._names: set[str] = set()

    def utterances(self, text: str, author: str | None = None, caller: str | None = None) -> list[Utterance]:
        """`author` is recorded on the message itself. `caller` set off the call, and may have written only a part."""
        machine = None if author else machine_text(text)
        if machine:
            return [Utterance(text, machine=machine)]
        pieces = _without_documents(text.removeprefix(_TASK_HEADING))
        if author:
            return pieces
        return [said for piece in pieces for said in ([piece] if piece.machine else self._by_speaker(piece, caller))]

    def _by_speaker(self, whole: Utterance, caller: str | None) -> list[Utterance]:
        bracketed = split_speakers(whole.text, BRACKETED_NAME)
        spoken = bracketed or split_speakers(whole.text, _PLAIN_NAME)
        names = {said.name.casefold() for said in spoken if said.name}
        if caller:
            # Whoever types another's name does not become them: the application's own prefix names the caller.
            believed = caller.casefold() in names
        else:
            believed = bool(bracketed or names & self._names or (names and self._names_every_message))
        if not believed:
            self._names_every_message = False
            return [whole]
        self._names |= names
        for said in spoken:
            if caller and said.name and said.name.casefold() == caller.casefold():
                said.name, said.from_text = caller, len(names) > 1
        return spoken


def split_speakers(text: str, prefix: re.Pattern[str]) -> list[Utterance]:
    """One utterance for each line that begins with a name, with the lines after it. Empty unless the first does."""
    starts: list[tuple[int, re.Match[str]]] = []
    offset, fenced = 0, False
    for line in text.split("\n"):
        found = None if fenced else prefix.match(line)
        if found and (prefix is BRACKETED_NAME or _is_name(found[1])) and found[1].casefold() not in _LABELS:
            starts.append((offset, found))
        elif not starts:
            return []
        fenced ^= line.count("```") % 2 == 1
        offset += len(line) + 1
    ends = [start for start, _ in starts[1:]] + [len(text)]
    return [
        Utterance(text[start + found.end() : end].strip(), found[1], from_text=True)
        for (start, found), end in zip(starts, ends, strict=True)
    ]


def _is_name(label: str) -> bool:
    words = label.split()
    if label.endswith(("Error", "Exception")) or _LABELS.intersection(map(str.casefold, words)):
        return False
    return len(words) == 1 or not any(word[0].islower() for word in (words[0], words[-1]))


def _without_documents(text: str) -> list[Utterance]:
    """Parts a question from the documents that were retrieved for it."""
    tag, stock = _DOCUMENT_TAG.search(text), _STOCK_PROMPT.search(text, 0, 300)
    closing = text.rfind(f"</{tag[1]}>") if tag else -1
    if tag and closing > tag.start():
        return _around(text, tag.start(), closing + len(f"</{tag[1]}>"))
    heading, questions = _DOCUMENT_HEADING.search(text), list(_QUESTION.finditer(text))
    if not questions or not (heading or stock):
        return _inseparable(text) if stock else [Utterance(text)]
    # A document may hold a question of its own, so the real one is the furthest from the documents.
    if heading and questions[0].start() < heading.start():
        return [_question(text[questions[0].end() : heading.start()]), Utterance(text[heading.start() :], None, PASTED)]
    last = questions[-1]
    return [Utterance(text[: last.start()].strip(), None, PASTED), _question(text[last.end() :])]


def _around(text: str, start: int, end: int) -> list[Utterance]:
    documents = Utterance(text[start:end], machine=PASTED)
    sides = [text[end:].strip(), text[:start].strip()]
    for side in sides:
        if question := _QUESTION.search(side):
            return [documents, _question(side[question.end() :])]
    own = [side for side in sides if side and not _STOCK_PROMPT.search(side)]
    return [documents, Utterance(own[0])] if len(own) == 1 else _inseparable(text)


def _inseparable(text: str) -> list[Utterance]:
    """Somebody asked, but no words can be quoted as theirs."""
    return [Utterance(text, machine=MIXED), Utterance("")]


def _question(text: str) -> Utterance:
    return Utterance(_QUESTION_END.split(text, 1)[0].strip())
