"""Sharing a bill. It has a bug, for the agent to find."""


def split(cents: int, people: int) -> list[int]:
    """What each person pays."""
    return [cents // people] * people
