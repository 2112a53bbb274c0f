"""Questions asked of a session: cause chains, findings, revisions, evidence and integrity."""
