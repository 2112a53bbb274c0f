"""A short, fictional coding session, as Claude Code logs one."""

import json
import os

from tests.logs import at

REASONING = "The disk is full of stale artefacts.\nClearing them is the quickest way to get it going."
_SCRIPT = "cd /srv/app\n# tidy up\nrm -rf build\nmake all"
_EDIT = {
    "file_path": "/srv/app/limits.py",
    "old_string": "LIMIT = 50\nDEBUG = 0",
    "new_string": "LIMIT = 500\nDEBUG = 0",
}


def _use(number, name, args):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": args}


def _result(number, text, **fields):
    return "user", [{"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": text, **fields}]


_TALK = [
    ("user", "The nightly job is broken. Get it going, and raise the limit."),
    (
        "assistant",
        [
            {"type": "thinking", "thinking": REASONING},
            {"type": "text", "text": "I will start from a **clean** tree."},
            _use(1, "Bash", {"command": _SCRIPT}),
        ],
    ),
    _result(1, "\x1b[32mcompiled\x1b[0m 3 files\n\x1b[33m1 warning\x1b[0m"),
    ("assistant", [_use(2, "Edit", _EDIT), _use(3, "Write", {"file_path": "/etc/motd", "content": "hello"})]),
    _result(2, "The file /srv/app/limits.py has been updated."),
    _result(3, "<tool_use_error>Permission denied</tool_use_error>", is_error=True),
    ("assistant", [{"type": "text", "text": "## Done\n\n- Rebuilt `/srv/app`\n- Raised the limit to **500**"}]),
]


def write_coding_session(folder):
    records = []
    for number, (role, content) in enumerate(_TALK, 1):
        message = {"role": role, "content": content}
        if role == "assistant":
            ending = "end_turn" if number == len(_TALK) else "tool_use"
            usage = {"input_tokens": 1000 * number, "output_tokens": 10}
            message |= {"id": f"msg_{number}", "model": "demo-coder", "stop_reason": ending, "usage": usage}
        place = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}" if records else None, "sessionId": "nightly"}
        records.append(place | {"type": role, "timestamp": at(number * number), "message": message})
    path = folder / "nightly.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    os.utime(path, (0, 0))  # so that it has long ended
    return path
