"""What a purge's receipt says about steps with state. A purge never runs them, and never reads the state."""

from collections.abc import Iterator, Sequence

import msgspec

from worker.operations.options import duration_text
from worker.planning.output_delete_rules import why_state_is_needed
from worker.planning.plan import Branch, Plan


class StateReceipt(msgspec.Struct):
    """For how long one step may still hold something of an erased subject, which it no longer publishes."""

    topic: str
    step: str
    # In event time, after an entry's last record. The bytes leave the topic at most as much later again.
    entries_expire_after_ms: int

    def text(self) -> str:
        lifetime = duration_text(self.entries_expire_after_ms)
        return (
            f"the state of {self.step} in {self.topic}: its entries expire {lifetime} after their last "
            f"record, and a running worker hands them to compaction within another {lifetime}"
        )


def state_receipts(plan: Plan) -> list[StateReceipt]:
    lifetimes = {step.step: step.span + step.grace for step in plan.stateful}
    return [StateReceipt(plan.pipeline.state_topic, step, lifetime) for step, lifetime in lifetimes.items()]


def state_problems(plan: Plan, branches: Sequence[Branch]) -> Iterator[str]:
    for reason in dict.fromkeys(why_state_is_needed(branch, plan.pipeline) for branch in branches):
        if reason:
            yield f"not erased: {reason}, and a purge does not run state"
