"""Finds, for `init`, the values that are hidden in one field and would still leave in another."""

from collections import Counter, defaultdict

from worker.authoring.init import forms, words
from worker.authoring.init.decision import Decision
from worker.authoring.init.proposal import Proposal
from worker.authoring.leaks import SHORTEST_PART, SHORTEST_TEXT, shows

# Two fields that match in a smaller share of their records do so by chance.
_CHANCE = 0.2
# Nor is a field given up because so few of its values match one that does not look personal.
_RARE = 0.02


def settle_repeats(proposals: list[Proposal]) -> None:
    """Leaves out each field that shows a personal value, and has the audit accept harmless matches."""
    kept = [proposal for proposal in proposals if proposal.leaves_as_it_came]
    for proposal in kept:
        if form := forms.personal_form(proposal.field.values):
            proposal.allowed = f"some of it looks like {form}, which it does not seem to be"
    records = _KeptTexts(kept)
    hidden = [proposal for proposal in proposals if not proposal.leaves_as_it_came]
    repeating = []
    for source in hidden:
        for shown, count in records.showing(source).items():
            is_chance = count < _CHANCE * min(shown.field.total, source.field.total)
            is_rare = is_chance or count < _RARE * shown.field.total
            if _is_common(shown) or (is_rare and not source.decision.is_personal):
                _allow(source, shown)
            elif is_chance and _is_measured(shown):
                shown.allowed = f"it sometimes matches {source.path}, probably by chance"
            else:
                shown.decision, shown.allowed = Decision(False, f"it repeats values of {source.path}"), None
                repeating.append(shown)
    # Their personal values were sought just now. The others may stay in the fields that are left.
    for source in repeating:
        for shown in records.showing(source):
            _allow(source, shown)


def _allow(source: Proposal, shown: Proposal) -> None:
    source.allowed = f"it has a value in common with {shown.path}"


def _is_common(proposal: Proposal) -> bool:
    """Whether all its values are words such as `open` or `unknown`, which tell nothing of anyone."""
    return all(words.LABEL_VALUE.has(str(value).lower()) for value in proposal.field.values)


def _is_measured(proposal: Proposal) -> bool:
    return forms.most(
        proposal.field.values,
        lambda value: type(value) is not str or forms.is_quantity(value) or forms.is_time(value),
    )


class _KeptTexts:
    """The texts that would leave, by record."""

    def __init__(self, kept: list[Proposal]) -> None:
        self._texts: dict[int, list[tuple[str, str, Proposal]]] = defaultdict(list)
        self._longest = 0
        for proposal in kept:
            for value, rows in proposal.field.values.items():
                if type(value) is not bool and len(text := str(value)) >= SHORTEST_TEXT:
                    self._longest = max(self._longest, len(text))
                    entry = text.lower(), text, proposal
                    for row in rows:
                        self._texts[row].append(entry)
        self._joined = {
            row: "\n".join([kept_text[0] for kept_text in texts]) for row, texts in self._texts.items()
        }

    def showing(self, source: Proposal) -> Counter[Proposal]:
        """The kept fields that show a value of the source, and in how many records."""
        found = Counter[Proposal]()
        for value, rows in source.field.values.items():
            piece = str(value).lower()
            if not (SHORTEST_TEXT if type(value) is str else SHORTEST_PART) <= len(piece) <= self._longest:
                continue
            for row in [row for row in rows if piece in self._joined.get(row, "")]:
                found.update(
                    proposal
                    for lowered, text, proposal in self._texts[row]
                    if piece in lowered and proposal.leaves_as_it_came and shows(value, [text])
                )
        return found
