"""Rules as railroad diagrams, laid out by the railroad-diagrams library."""

from html import escape

import railroad

from fstlm.grammar.drawing.svg import LIMITS, columns, label, page
from fstlm.grammar.structure import references
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Repeat, Sequence, Slot, Tag, shares


def draw_rules(grammar: Grammar) -> str:
    """An SVG of the roots and the rules that they use, the nearest first."""
    names = _nearest_first(grammar)
    parts: list[str] = []
    width = height = 0.0
    for name in names[: LIMITS.rules]:
        diagram = railroad.Diagram(_Track().of(grammar.rules[name].body)).format(12, 20)
        parts.append(f'<text class="heading" x="20" y="{height + 30:.0f}">{escape(label(name))}</text>')
        diagram.attrs["y"] = height + 34
        pieces: list[str] = []
        diagram.writeSvg(pieces.append)
        parts.append("".join(pieces).replace("]]>", "]]&gt;"))  # the library escapes all else
        width = max(width, float(diagram.attrs["width"]), 40 + 9 * columns(label(name)))
        height += 34 + float(diagram.attrs["height"])
    more = len(names) - LIMITS.rules
    return page(width, height + 10, parts, f"and {more:,} more rules; choose with --rule" if more > 0 else "")


def _nearest_first(grammar: Grammar) -> list[str]:
    """The rules in the order of a breadth-first search from the roots."""
    names = list(grammar.roots or grammar.rules)
    unseen = set(grammar.rules).difference(names)
    for name in names:
        for reference in references(grammar.rules[name].body):
            if reference.name in unseen:
                unseen.remove(reference.name)
                names.append(reference.name)
    return names


class _Track:
    """The library's items for one rule. Past its allowance of parts, the rest is shown as an ellipsis."""

    def __init__(self) -> None:
        self.allowance = LIMITS.parts

    def of(self, expression: Expression) -> railroad.DiagramItem:
        self.allowance -= 1
        if self.allowance < 0:
            return _comment("…")
        if isinstance(expression, str):
            return _box(railroad.Terminal, expression) if expression.strip() else railroad.Skip()
        if isinstance(expression, Reference):
            return _box(railroad.NonTerminal, expression.name)
        if isinstance(expression, Tag):
            return _comment(f"{{{expression.text}}}")
        if isinstance(expression, Slot):
            name = expression.name if expression.value is None else f"{expression.name}={expression.value}"
            if expression.item == "":
                return _comment(f"{{{name}}}")
            return railroad.Group(self.of(expression.item), _comment(name))
        if isinstance(expression, Sequence):
            return self._sequence(expression)
        if isinstance(expression, Choice):
            return self._choice(expression)
        if isinstance(expression, Repeat):
            return self._repeat(expression)
        return _box(railroad.NonTerminal, "(any word)")

    def _sequence(self, sequence: Sequence) -> railroad.DiagramItem:
        rows: list[list[railroad.DiagramItem]] = [[]]
        for item in sequence.items or ("",):
            track = self.of(item)
            if rows[-1] and sum(one.width + 20 for one in rows[-1]) + track.width > LIMITS.row_width:
                rows.append([])
            rows[-1].append(track)
            if self.allowance < 0:
                break
        tracks = [railroad.Sequence(*row) for row in rows]
        return railroad.Stack(*tracks) if len(tracks) > 1 else tracks[0]

    def _choice(self, choice: Choice) -> railroad.DiagramItem:
        if not choice.items:
            return _box(railroad.NonTerminal, "(nothing matches)")
        shown, probabilities = list(range(len(choice.items))), shares(choice)
        if len(shown) > LIMITS.alternatives:
            shown = sorted(sorted(shown, key=lambda place: -probabilities[place])[: LIMITS.alternatives - 2])
        tracks = [self.of(choice.items[place]) for place in shown]
        if max(probabilities) > min(probabilities):
            weights = (_comment(f"{probabilities[place]:.2g}") for place in shown)
            tracks = list(map(railroad.Sequence, weights, tracks))
        if more := len(choice.items) - len(shown):
            tracks.append(_comment(f"… {more:,} more"))
        return railroad.Choice(0, *tracks) if len(tracks) > 1 else tracks[0]

    def _repeat(self, repeat: Repeat) -> railroad.DiagramItem:
        least, most, track = repeat.least, repeat.most, self.of(repeat.item)
        notes = [f"{repeat.probability:.2g}"] if repeat.probability != 0.5 and least != most else []
        if most == 0:
            return railroad.Skip()
        if most == 1:
            track = railroad.Sequence(*map(_comment, notes), track)
        else:
            if most is not None:
                notes.insert(0, f"{least} times" if least == most else f"{least} to {most} times")
            elif least > 1:
                notes.insert(0, f"{least} or more times")
            track = railroad.OneOrMore(track, _comment(", ".join(notes)) if notes else None)
        return track if least else railroad.Optional(track)


def _box(kind: type, text: str) -> railroad.DiagramItem:
    """The library gives every character one column, and East Asian ones need two."""
    box = kind(label(text))
    box.width += railroad.CHAR_WIDTH * (columns(box.text) - len(box.text))
    return box


def _comment(text: str) -> railroad.DiagramItem:
    return _box(railroad.Comment, text)
