"""Finds, for `init`, the values that are hidden in one field and would still leave in another."""

from collections import Counter, defaultdict

from worker.authoring.init.decision import personal
from worker.authoring.init.proposal import Proposal
from worker.authoring.leaks import SHORTEST_TEXT, shows
from worker.authoring.personal import personal_form


def settle_repeats(proposals: list[Proposal]) -> None:
    """Leaves out each field that shows a personal value, and has the audit accept the other matches."""
    kept = _KeptTexts([proposal for proposal in proposals if proposal.leaves_as_it_came])
    hidden = [proposal for proposal in proposals if not proposal.leaves_as_it_came]
    repeating = []
    for source in hidden:
        for shown, count in kept.showing(source).items():
            if not (source.decision.is_personal or _quotes(shown, source)):
                continue
            # A reading meets an id now and then.
            is_number = not any(type(value) is str for value in shown.field.values)
            if is_number and 2 * count <= min(shown.field.total, source.field.total):
                shown.allowed = f"it sometimes matches {source.path}, probably by chance"
            else:
                shown.decision, shown.allowed = personal(f"it repeats values of {source.path}"), None
                repeating.append(shown)
    for source in [proposal for proposal in hidden if not proposal.decision.is_personal] + repeating:
        for shown in kept.showing(source):
            source.allowed = f"it has a value in common with {shown.path}"
    for proposal in proposals:
        if proposal.leaves_as_it_came and (form := personal_form(proposal.field.values)):
            proposal.allowed = f"some of it looks like {form}, which it does not seem to be"


def _quotes(shown: Proposal, source: Proposal) -> bool:
    """Whether a field is prose around the values of a doubtful one, as in `for Ana`, and so no label."""
    texts = shown.field.values
    return any(" " in str(text) for text in texts) and texts.keys().isdisjoint(source.field.values)


class _KeptTexts:
    """The texts that would leave, by record."""

    def __init__(self, kept: list[Proposal]) -> None:
        self._texts: dict[int, list[tuple[str, Proposal]]] = defaultdict(list)
        for proposal in kept:
            for value, rows in proposal.field.values.items():
                for row in rows if type(value) is not bool and len(str(value)) >= SHORTEST_TEXT else ():
                    self._texts[row].append((str(value), proposal))
        self._joined = {
            row: "\n".join(text for text, _ in texts).lower() for row, texts in self._texts.items()
        }

    def showing(self, source: Proposal) -> Counter[Proposal]:
        """The kept fields that show a value of the source, and in how many records."""
        found = Counter[Proposal]()
        for value, rows in source.field.values.items():
            piece = str(value).lower()
            for row in rows if len(piece) >= SHORTEST_TEXT else ():
                if piece in self._joined.get(row, ""):
                    found.update(
                        proposal
                        for text, proposal in self._texts[row]
                        if proposal.leaves_as_it_came and piece in text.lower() and shows(value, [text])
                    )
        return found
