"""One experiment, from the plan that the user agrees to, to the finding that is kept."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import asdict

from hansard_tui.errors import HansardError
from hansard_tui.evidence.contents import content_of
from hansard_tui.evidence.values import MESSAGE
from hansard_tui.log.events import Event
from hansard_tui.rerun.bisect import findings
from hansard_tui.rerun.bisect.case import Case
from hansard_tui.rerun.bisect.findings import REQUEST, Cause, Finding, Part, Revision
from hansard_tui.rerun.bisect.odds import Tally
from hansard_tui.rerun.bisect.search import NOTHING, Removed, Search
from hansard_tui.rerun.bisect.suspects import Suspect
from hansard_tui.rerun.compare import Decision
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.rerun.job import Job, Options
from hansard_tui.rerun.results import DIVERGED, SAME, Result, Variant
from hansard_tui.rerun.store import Journal
from hansard_tui.secrets.redaction import scrub
from hansard_tui.wire.model import Reply

if TYPE_CHECKING:
    from hansard_tui.rerun.sender import Sender

DEFAULT_BUDGET = 80
MAX_BUDGET = 10_000
_GIVE_UP_AFTER = 3  # failures in a row, each after its retries
_LONGEST_EXCERPT = 2000
_LONGEST_SECRET = 4000
_MOST_REMAINING = 10


def check_budget(calls: int) -> int:
    if not 1 <= calls <= MAX_BUDGET:
        raise HansardError(f"the budget must be from 1 to {MAX_BUDGET:,} calls")
    return calls


class _Round(Struct):
    """A search, and the suspects that its numbers stand for."""

    search: Search
    suspects: list[Suspect]
    others: dict[Removed, list[Decision]]  # replies in which the model did something else


class Experiment:
    def __init__(
        self, case: Case, endpoint: Endpoint, options: Options, folder: Path, budget: int, *, fresh: bool = False
    ) -> None:
        endpoint.url(case.job.subject.api or "")
        self.case = case
        self.endpoint = endpoint
        self.budget = check_budget(budget)
        self._options, self._folder = options, folder
        self._round = _Round(case.lineup.search(), case.lineup.suspects, defaultdict(list))
        self._in_request: _Round | None = None
        self._asked: Counter[str] = Counter()
        self._models: dict[str, None] = {}
        self._errors: list[str] = []
        self._stopped_by: str | None = None
        self._calls = 0
        asked = ["bisect", case.job.key, case.event.id, case.target, endpoint.identity]
        self._journal = Journal(folder, asked, fresh=fresh)
        self.resumable = self._journal.reusable

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()

    @property
    def most_tokens(self) -> int | None:
        tokens = self.case.tokens_a_call()
        return tokens and tokens * self.budget

    @property
    def proven(self) -> set[Suspect]:
        return {self._round.suspects[number] for need in self._round.search.needs for number in need}

    @property
    def ruled_out(self) -> set[Suspect]:
        return {self._round.suspects[number] for number in self._round.search.ruled_out()}

    async def run(self, on_reply: Callable[[], None]) -> tuple[Finding, Path | None]:
        """Also gives the file that holds the finding. Without a single reply, there is nothing to keep."""
        from hansard_tui.rerun.sender import Sender  # its HTTP client is slow to load, and a dry run needs none

        async with aclosing(Sender(self.endpoint, self._options)) as sender:
            await self._search(self._round, sender, on_reply)
            search, sentences = self._round.search, self.case.lineup.in_request
            if search.enough is not None and not search.needs and len(sentences) > 1:
                evenly = Search([1 / len(sentences)] * len(sentences), [None] * len(sentences))
                self._in_request = _Round(evenly, sentences, defaultdict(list))
                await self._search(self._in_request, sender, on_reply)
        finding = self.finding()
        finding.finished = datetime.now(UTC)
        stored = None
        if finding.reproduced.of:
            stored = findings.keep(finding, self.case.view, self.case.event, self._folder)
        if not self._stopped_by:
            self._journal.discard()
        return finding, stored

    async def _search(self, round_: _Round, sender: "Sender", on_reply: Callable[[], None]) -> None:
        steps = round_.search.steps()
        removed = next(steps)
        while True:
            body = self.case.body_without([round_.suspects[number] for number in sorted(removed)])
            result = await self._result(body, sender)
            if result is None:
                return
            decision = result.variants[0].decision
            if decision.model:
                self._models[decision.model] = None
            if result.outcome != SAME:
                round_.others[removed].append(decision)
            try:
                removed = steps.send(result.outcome == SAME)
            except StopIteration:
                return
            finally:
                on_reply()

    async def _result(self, body: bytes, sender: "Sender") -> Result | None:
        """From an interrupted run if that got as far: the same replies lead the search to the same questions."""
        job = Job(self.case.job.subject, body, self.case.job.headers)
        self._asked[job.key] += 1
        key = f"{job.key}/{self._asked[job.key]}"
        if self._journal.has(key) and self._calls < self.budget:
            self._calls += 1
            return self._journal.get(key)
        decision = await self._decision(job, sender)
        if decision is None:
            return None
        subject = job.subject
        outcome = SAME if self.case.target.is_met_by(decision) else DIVERGED
        result = Result(id=subject.id, sid=subject.sid, session=subject.session, ts=subject.ts, outcome=outcome)
        result.variants = [Variant(decision, 1, None, None)]
        self._journal.add(self._calls, key, result)
        return result

    async def _decision(self, job: Job, sender: "Sender") -> Decision | None:
        """None once the experiment must stop. A failure is never taken for the model declining."""
        for _ in range(_GIVE_UP_AFTER):
            if self._calls >= self.budget:
                self._stopped_by = findings.BUDGET
                return None
            sender.attempts, sender.most_attempts = self._calls, self.budget
            answer = await sender.send(job)
            self._calls = sender.attempts
            if not isinstance(answer, Reply):
                self._errors.append(answer.text)
                if answer.of_endpoint:
                    break
                continue
            decision = Decision.of(answer)
            if not self.case.target.is_undecided_by(decision):
                return decision
            reason = decision.finish_reason
            self._errors.append(f"the reply was cut off ({reason}) before it showed what the model would do")
        self._stopped_by = findings.ERRORS
        return None

    def finding(self) -> Finding:
        """As far as the experiment has come."""
        case, search, suspects = self.case, self._round.search, self._round.suspects
        causes, ruled_out = _causes(self._round), search.ruled_out()
        request, in_request = self._request_apart(causes)
        causes = [cause for cause in causes if cause not in in_request]
        settled = ruled_out.union(*search.needs)
        is_open = search.reproduced and search.enough is None
        remaining = [suspects[number] for number in reversed(range(len(suspects))) if number not in settled]
        outcome = findings.NOT_REPRODUCED if search.reproduced is False else findings.INCONCLUSIVE
        return Finding(
            sid=case.view.session.sid,
            session=str(case.view.log.path.absolute()),
            id=case.event.id,
            call_id=case.call.id,
            target=case.target,
            endpoint=str(self.endpoint),
            models=list(self._models),
            outcome=findings.FOUND if causes else outcome,
            calls=self._calls,
            budget=self.budget,
            reproduced=search.tally(NOTHING),
            causes=causes,
            relation=_relation(causes),
            request=request,
            needed_in_request=in_request,
            alone=None if search.enough is None else search.tally(search.enough),
            stopped_by=self._stopped_by,
            suspects=len(suspects),
            ruled_out=len(ruled_out),
            without_ruled_out=search.tally(ruled_out) if ruled_out else Tally(),
            remaining=list(map(_kept, remaining[:_MOST_REMAINING])) if is_open else [],
            instead=_commonest(self._round.others[NOTHING]) if search.reproduced is False else None,
            against=Revision(case.earlier.rev, case.earlier.view.session.sid) if case.earlier else None,
            not_tried=case.lineup.not_tried,
            errors=self._errors,
            caveats=case.job.subject.caveats,
        )

    def _request_apart(self, causes: list[Cause]) -> tuple[Part | None, list[Cause]]:
        """The request, and what is needed of it. An earlier message counts only once it is proven to be needed."""
        case, lineup = self.case, self.case.lineup
        needs = Counter(cause.need for cause in causes)
        for message in reversed(lineup.other_askers):
            needed = [cause for cause in causes if cause.event_id == message.id and needs[cause.need] == 1]
            if 0 < len(needed) < len(causes):
                return self._message_part(REQUEST, message), needed
        kind = REQUEST if lineup.answer_agrees else MESSAGE
        needed = _causes(self._in_request) if self._in_request else []
        if lineup.asker:
            return self._message_part(kind, lineup.asker), needed
        if lineup.asking:
            return _kept(Suspect(kind, lineup.asking.text, case.call, lineup.asking.name)), needed
        return None, needed

    def _message_part(self, kind: str, message: Event) -> Part:
        view = self.case.view
        return _kept(Suspect(kind, content_of(view, message).text, message, view.corrected(message).user_id))


def _kept(suspect: Suspect) -> Part:
    """Without secrets. Part of one, such as a line of a private key, is recognised only in its surroundings."""
    part = suspect.part()
    part.excerpt, part.was = _scrubbed(part.excerpt), part.was and _scrubbed(part.was)
    if suspect.passage and part.excerpt == suspect.excerpt:
        wording, passage = suspect.passage
        around = wording.text[max(0, passage.start - _LONGEST_SECRET) : passage.end + _LONGEST_SECRET]
        if wording.text[passage.start : passage.end].strip() not in scrub(around):
            part.excerpt = "[part of a secret]"
    return part


def _scrubbed(text: str) -> str:
    """Before it is cut, since half a secret is not recognised."""
    return scrub(text[: _LONGEST_EXCERPT + _LONGEST_SECRET])[:_LONGEST_EXCERPT]


def _causes(round_: _Round) -> list[Cause]:
    search, causes = round_.search, []
    for need, rivals in enumerate(search.needs, 1):
        for number in rivals:
            proof = search.proof(number, rivals)
            causes.append(
                Cause(
                    **asdict(_kept(round_.suspects[number])),
                    need=need,
                    with_it=search.tally(proof.with_it),
                    without_it=search.tally(proof.without_it),
                    instead=_commonest(round_.others[proof.without_it]),
                )
            )
    return causes


def _relation(causes: Sequence[Cause]) -> str | None:
    needs = len({cause.need for cause in causes})
    if len(causes) < 2:
        return None
    if needs == 1:
        return findings.EITHER
    return findings.TOGETHER if needs == len(causes) else findings.MIXED


def _commonest(decisions: Sequence[Decision]) -> Decision | None:
    counts = Counter(decision.identity() for decision in decisions)
    return max(decisions, key=lambda decision: counts[decision.identity()], default=None)
