"""The parts of a screen. Each is given data and posts messages; none reaches into another."""
