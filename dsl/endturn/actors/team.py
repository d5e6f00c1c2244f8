"""`Team` and `Swarm`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from endturn.actors.actor import Actor, as_sequence
from endturn.errors import TaskDefinitionError
from endturn.options import ToolLike, without_repeats
from endturn.tasks.end_turn import EndTurn, PostMessage, create_delegate_to_actor

# A mapping is invariant in its keys, so `Actor` alone would refuse a `dict[Agent, ...]`.
Member = TypeVar("Member", bound=Actor)


class Team(Actor):
    """Agents that hand a task to each other. `delegates` says who may hand it to whom.

    Each task starts with the first member and keeps its own place in the team, so that tasks that
    run at the same time do not steer each other.
    """

    def __init__(
        self,
        members: Sequence[Actor],
        delegates: Mapping[Member, Sequence[Actor]] | None = None,
        *,
        name: str = "Team",
        instructions: str | None = None,
    ) -> None:
        super().__init__(name, instructions)
        self.members: tuple[Actor, ...] = without_repeats(as_sequence("members", members))
        if not (self.members and all(isinstance(member, Actor) for member in self.members)):
            raise TaskDefinitionError("A team's members are one or more Agents.")
        if any(isinstance(member, Team) for member in self.members):
            raise TaskDefinitionError("A team cannot hold another team. List its members in this one.")
        self.delegates: dict[Actor, tuple[Actor, ...]] = {
            member: tuple(others) for member, others in (delegates or {}).items()
        }
        for member, others in self.delegates.items():
            for actor in (member, *others):
                if actor not in self.members:
                    raise TaskDefinitionError(f"{actor!r} is in delegates, but is no member of the team.")
        self._hand_overs = {member: create_delegate_to_actor(member) for member in self.members}
        self.lead = self._latest = self.members[0]

    @property
    def active_member(self) -> Actor:
        """Who last had a turn. Set it to choose who starts the next tasks."""
        return self._latest

    @active_member.setter
    def active_member(self, member: Actor) -> None:
        if member not in self.members:
            raise TaskDefinitionError(f"{member!r} is no member of the team.")
        self.lead = self._latest = member

    def note_turn_of(self, member: Actor) -> None:
        self._latest = member

    def get_tools(self) -> list[ToolLike]:
        return self.active_member.get_tools()

    def get_end_turn_tools(self) -> list[type[EndTurn]]:
        return self.end_turn_tools_of(self.active_member)

    def end_turn_tools_of(self, member: Actor) -> list[type[EndTurn]]:
        hand_overs = [self._hand_overs[other] for other in self.delegates.get(member, ())]
        return list(without_repeats([*member.get_end_turn_tools(), *hand_overs, PostMessage]))


class Swarm(Team):
    """A team in which every member may hand the task to any other."""

    def __init__(
        self, members: Sequence[Actor], *, name: str = "Swarm", instructions: str | None = None
    ) -> None:
        members = as_sequence("members", members)
        everyone = {member: [other for other in members if other is not member] for member in members}
        super().__init__(members, everyone, name=name, instructions=instructions)
