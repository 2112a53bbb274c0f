"""`watch`: follows a session or a root with no screen, and reports each event that matches a rule, once."""

import argparse
import signal
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from hansard_tui.cli.output import add_output_options, print_json, print_lines, warn
from hansard_tui.cli.view import add_rule_option
from hansard_tui.errors import HansardError
from hansard_tui.log.events import Record
from hansard_tui.present.alerts import alert_line
from hansard_tui.present.format import count
from hansard_tui.secrets.redaction import scrub
from hansard_tui.storage.settings import config_path, load_settings
from hansard_tui.watching.alarms import Alarms, Match
from hansard_tui.watching.courier import MOST_IN_A_SUMMARY, Courier
from hansard_tui.watching.journal import Journal, journal_path
from hansard_tui.watching.message import alert_json
from hansard_tui.watching.receivers import Command, Receiver, Webhook
from hansard_tui.watching.root import TICK_S, Observer, RootFollower
from hansard_tui.watching.rules import Rule, rules_from

_PRINTED = "stdout"  # as a receiver in the journal


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="a root, a session, or another tool's log")
    add_rule_option(parser)
    add("--exec", metavar="COMMAND", help="run this, without a shell, with each match as JSON on its standard input")
    add("--webhook", metavar="URL", help="post each match here, as JSON that Slack accepts")
    add("--config", type=Path, metavar="FILE", help="settings to use in place of your own")
    add("--state", type=Path, metavar="FOLDER", help="where to keep track of what has been reported")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args.config)
    rules = rules_from(args.on or settings.watch.on)
    if not rules:
        where = args.config or config_path()
        raise HansardError(f"give a rule, such as --on 'tool:refund amount>100', or list some under [watch] in {where}")
    command, url = args.exec, args.webhook
    if not args.on and command is None and url is None:  # a rule that is being tried out must page nobody
        command, url = settings.watch.exec, settings.watch.webhook
    receivers: list[Receiver] = []
    if command is not None:
        receivers.append(Command(command))
    if url is not None:
        receivers.append(Webhook(url))
    with ExitStack() as stack:
        _Watch(args, rules, receivers, stack).run()
    return 0


class _Watch(Observer):
    def __init__(self, args: argparse.Namespace, rules: list[Rule], receivers: list[Receiver], stack: ExitStack):
        self._args = args
        self._receivers = [_PRINTED, *(receiver.name for receiver in receivers)]
        self._woken = threading.Event()
        self._is_stopping = False
        self._troubles: dict[str, str] = {}
        self._journals: dict[Rule, Journal] = {}
        alarms = Alarms(self._journals, self._post, self._tell_of_trouble)
        self._root = stack.enter_context(closing(RootFollower(args.path, [alarms, self], self._woken.set)))
        for rule in rules:
            journal = Journal(journal_path(args.path, rule.text, args.state))
            self._journals[rule] = stack.enter_context(closing(journal))
        stack.callback(self._tell_what_waits)
        self._couriers = [Courier(each, self._journals.values(), self._woken.set, warn) for each in receivers]
        for courier in self._couriers:
            stack.callback(courier.close)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, self._stop))

    def run(self) -> None:
        is_announced = False
        while not self._is_stopping:
            self._woken.clear()
            is_busy = self._root.work()
            self._save()
            self._print()
            for courier in self._couriers:
                courier.work()
            if self._root.roster.failure:
                self._tell_of_trouble(str(self._args.path), self._root.roster.failure)
            for name, reason in self._root.roster.unreadable.items():
                self._tell_of_trouble(name, reason)
            if not is_announced and self._root.is_listed and not self._root.left_to_read:
                is_announced = True
                sessions = count(len(self._root.roster.listings), "session")
                rules = count(len(self._journals), "rule")
                warn(f"watching {sessions} in {self._args.path}, with {rules}. Ctrl-C stops")
            if not is_busy:
                self._woken.wait(TICK_S)

    def unlisted(self, name: str) -> None:
        self._troubles.pop(name, None)

    def _stop(self, number: int, _: object) -> None:
        """Between two steps, so that nothing is left half reported. A second signal does not wait."""
        self._is_stopping = True
        signal.signal(number, signal.SIG_DFL)

    def _post(self, match: Match) -> None:
        self._journals[match.rule].post(alert_json(match), self._receivers)

    def _save(self) -> None:
        for journal in self._journals.values():
            journal.save()

    def _print(self) -> None:
        for journal in self._journals.values():
            for letter in journal.letters(_PRINTED, MOST_IN_A_SUMMARY):
                if not self._write(letter.alert):  # the reader has gone
                    self._is_stopping = True
                    return
                journal.set_delivered(letter.number)
                journal.save()

    def _write(self, alert: Record) -> bool:
        if self._args.json:
            return print_json(alert, indent=0)
        return print_lines([alert_line(alert)], self._args)

    def _tell_of_trouble(self, name: str, reason: str) -> None:
        if self._troubles.get(name) != reason:
            self._troubles[name] = reason
            warn(scrub(f"{name} is not fully watched: {reason}"))

    def _tell_what_waits(self) -> None:
        for rule, journal in self._journals.items():
            for receiver, number in journal.waiting().items():
                warn(f"kept for the next start: {count(number, 'alert')} of {rule.text!r} for {receiver}")
