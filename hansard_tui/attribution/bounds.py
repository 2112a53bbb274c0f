"""How much of a log an answer rests on.

A session is cut into stretches of `LENGTH` events. Each is read from `BEHIND` events earlier, with nothing carried
over, and no task looks further than `AHEAD`. So any row is answered at once, and every reader gets the same answer.
"""

LENGTH = 600
BEHIND = 300
BEHIND_WITH_CONTEXT = 150  # enough, where every turn there recorded what it could see
AHEAD = 100
MESSAGES_BEHIND = 300  # among which standing and lost instructions are looked for
