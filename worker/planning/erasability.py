"""Says, for `check`, how a purge could erase a subject from each output of a pipeline."""

import os
from collections.abc import Container, Iterator

from worker.config.spec import Pipeline
from worker.config.topic_names import is_template
from worker.planning.output_delete_rules import (
    delete_rules,
    published_test,
    rules_to_judge,
    why_state_is_needed,
)
from worker.planning.plan import Branch, Plan
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.planning.subjects import encryptors, erased_subjects, subject_rules


def ways_to_erase(pipeline: Pipeline, compacted: Container[str] | None = None) -> Iterator[str]:
    """Yields a sentence for each output, if there is a delete rule. `compacted` is what a broker says."""
    # A purge runs the steps as they are written. No digest is looked at here, so any secret will do.
    planned = plan(pipeline.model_copy(update={"pushdown": False}), Services(os.urandom(32)))
    if not any(map(delete_rules, planned.branches)):
        return
    sentences = []
    for branch in planned.branches:
        topic, is_compacted = branch.output.topic, branch.output.compacted
        if not branch.keeps_keys_together:
            is_compacted = False
        elif is_compacted is None and compacted is not None and not is_template(topic):
            # An output with a computed topic may have no topic yet.
            is_compacted = topic in compacted or (None if branch.topic else False)
        sentences.append(f"erasing {topic}: {_how_to_erase(planned, branch, is_compacted)}")
    yield from dict.fromkeys(sentences)


def _how_to_erase(planned: Plan, branch: Branch, is_compacted: bool | None) -> str:
    if not delete_rules(branch):
        return "not at all, since it lies below no delete_record"
    if not rules_to_judge(branch):
        return "not needed, since it is aggregated and names no subject"
    if reason := why_state_is_needed(branch, planned.pipeline):
        return f"not at all, since {reason}"
    obstacle, by_key = _why_no_tombstones(branch, is_compacted), _has_keys_to_destroy(planned, branch)
    if by_key and (obstacle or not is_compacted):
        return f"by destroying a key{_left_readable(planned, branch)}"
    if obstacle:
        return f"not at all, since {obstacle}, and no delete_record names the subject of a field_encryptor"
    proviso = "" if is_compacted else ", if the topic is compacted"
    if not (reason := _why_input_is_needed(planned, branch)):
        return f"by its own contents{', and by destroying a key' if by_key else proviso}"
    return "by destroying a key" if by_key else f"only while the input lasts{proviso}, since {reason}"


def _why_no_tombstones(branch: Branch, is_compacted: bool | None) -> str | None:
    if is_compacted is False:
        return "it is not compacted"
    if branch.output.tombstones == "none":
        return "it says `tombstones: none`"
    return "its records have no key" if branch.output.key == "drop" else None


def _has_keys_to_destroy(planned: Plan, branch: Branch) -> bool:
    """Whether each of the output's rules destroys a key that the output encrypts with."""
    if any(operation.effects.when for operation, _, _ in encryptors(branch)):
        return False  # Some records are not encrypted.
    topics = {topic for _, topic, _ in encryptors(branch) if not erased_subjects(planned, topic).why_none}
    served = {
        rule for topic in topics for rule in subject_rules(branch, topic, planned.pipeline.case_sensitive)
    }
    return served.issuperset(delete_rules(branch))


def _left_readable(planned: Plan, branch: Branch) -> str:
    """What a destroyed key leaves of the subject's id, where no tombstone takes the record."""
    tests = [published_test(rule, branch, planned.pipeline) for rule in delete_rules(branch)]
    if fields := sorted({str(place) for test in tests if test for place in test.places.values()}):
        return f", but a purge will say `not erased`, since the subject still shows in {', '.join(fields)}"
    if branch.output.key != "drop" or branch.output.headers != "drop":
        return ", if neither a message's key nor its headers show the subject"
    return ""


def _why_input_is_needed(planned: Plan, branch: Branch) -> str | None:
    if sum(sibling.output.topic == branch.output.topic for sibling in planned.branches) > 1:
        return "several outputs share the topic"
    for rule in rules_to_judge(branch):
        if published_test(rule, branch, planned.pipeline):
            continue
        reason = f"it does not show what {rule.step} reads"
        if not ((listed := rule.effects.listed) and listed.is_exact) or rule.effects.when:
            return reason
        if listed.is_of_key:
            return f"{reason}; make its key pseudonym({listed.field})"
        return f"{reason}; publish pseudonym({listed.field}), or delete on _kafka.key if that is the subject"
    return None
