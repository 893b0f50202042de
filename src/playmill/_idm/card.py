"""README.md: a Hugging Face model card."""

from collections.abc import Iterator
from typing import Any

from playmill._audit.findings import duration
from playmill._idm.about import About
from playmill._idm.metrics import RARE
from playmill._idm.tables import cell, curve_rows, score_rows
from playmill._write.markdown import escaped, points, table
from playmill._write.stretches import listed
from playmill._write.summary import UNDECLARED, short

_HEADER = "---\nlibrary_name: playmill\ntags:\n- playmill\n- inverse-dynamics\n- video\n---\n\n"
_WEAK = 0.6  # F1 or R²
_FAILURES = [
    "An input that changes nothing on screen cannot be seen: while dead, in a menu, or against a wall.",
    "Motion that the player did not cause, such as a lift, a vehicle or a cutscene, can be taken for an input.",
    "Keys are named by the training titles' bindings, whatever the player really pressed.",
    "The mouse's sensitivity cannot be seen. Its counts are right only with a declared or fitted gain.",
    "A turn of more than about 60 degrees in one frame leaves too little of the picture to be measured.",
    "Darkness, heavy compression, an overlay, a crop or a much lower frame rate than in training all cost accuracy.",
]


def card(about: About) -> str:
    return _HEADER + "\n\n".join(_body(about)) + "\n"


def _body(about: About) -> Iterator[str]:
    training = about.training
    held_out = [*training["scores"], *(s for own in about.evaluations if own["held_out"] for s in own["scores"])]
    yield f"# Action-inference model for {escaped(short(listed(list(about.titles), 6)))}"
    yield (
        "It infers a player's inputs from gameplay video. **Its output is an estimate, and is not equal to captured "
        "inputs.** playmill marks all of it as `inferred`."
    )
    yield "```\nplaymill idm infer THIS_FOLDER VIDEOS OUT\n```"
    yield "**The rights to any video that this model is run on are its user's responsibility.**"
    yield "## Titles"
    yield _table(
        [
            ["Title", "Controls", "Degrees for a count of the mouse"],
            *(
                [name, listed(own.controls, 40), f"{own.mouse_scale:.4g}" * own.turns]
                for name, own in about.titles.items()
            ),
        ]
    )
    yield escaped(
        f"Any other title gets the generic head: {listed(about.generic_controls, 40)}, with the mouse in degrees."
    )
    yield "## Accuracy"
    if training["scores"]:
        yield "On contributors who were held out of training. Their play also calibrated the thresholds and confidence."
        yield _table(score_rows(training["scores"]))
    else:
        yield "No contributor was held out of training, so that gave no scores."
    for own in about.evaluations:
        whose = "other contributors" if own["held_out"] else "contributors that it was trained on, which flatters it"
        yield (
            f"On {whose}"
            + f", with each one's gain fitted on {own['gain_seconds']:g} s" * bool(own["gain_seconds"])
            + ":"
        )
        yield _table(score_rows(own["scores"]))
    yield "## Bots and people"
    yield points(list(_gap(training, held_out)))
    yield "## Adapting to a new title"
    if about.adaptation:
        yield escaped(f"With {short(about.adaptation['title'])} held out, and then with some of its captured play:")
        yield _table(curve_rows(about.adaptation["points"]))
    else:
        yield "This was not measured. `playmill idm adapt` does so."
    yield "## Where it fails"
    yield points([*_weaknesses(held_out), *_FAILURES])
    yield "## Training data, licence and consent"
    yield "As the sources declare them. This folder holds none of that play, and no contributor's name."
    heading = "This model"
    while training:
        yield f"{heading}, in {training['steps']:,} steps:"
        names = "title", "regime", "player", "licence", "consent", "credit"
        rows = [
            [*(own[n] or UNDECLARED for n in names), own["contributors"], duration(own["seconds"])]
            for own in training["data"]
        ]
        yield _table([["Title", "Inputs", "Played by", "Licence", "Consent", "Credit", "Contributors", "Time"], *rows])
        training, heading = training["base"], "The model that it started from"


def _gap(training: dict[str, Any], scores: list[dict[str, Any]]) -> Iterator[str]:
    bots, total = (
        sum(own["seconds"] for own in training["data"] if own["player"] in kinds)
        for kinds in (["bot"], ["bot", "person"])
    )
    yield f"Bots played {bots / max(total, 1):.0%} of the training data. All other play counts as a person's."
    if not bots:
        return
    if not (people := [own for own in scores if own["player"] == "person"]):
        yield (
            "The model was not scored on a person's play, where it will do worse than on a bot's. "
            "To measure that, run playmill idm eval with --add-to-card."
        )
    for person in people:
        for bot in [own for own in scores if own["player"] == "bot" and own["title"] == person["title"]][-1:]:
            pairs = (
                f"{words} is {cell(bot[name])} on bots and {cell(person[name])} on people"
                for name, words in (("mean_f1", "the mean key F1"), ("mouse_r2", "the mouse's R²"))
                if bot[name] is not None and person[name] is not None
            )
            yield f"In {short(person['title'])}, {'; '.join(pairs)}."


def _weaknesses(scores: list[dict[str, Any]]) -> Iterator[str]:
    for own in scores:
        keys = {name: (key["f1"], key["share"]) for name, key in own["keys"].items() if key["share"]}
        weak = [
            f"{name} (F1 {f1:.2f}{', and rare' * (share < RARE)})" for name, (f1, share) in keys.items() if f1 < _WEAK
        ]
        weak += [
            f"{n} (R² {axis['r2']:.2f})"
            for n, axis in own["axes"].items()
            if axis["r2"] is not None and axis["r2"] < _WEAK
        ]
        if weak:
            yield f"In {short(own['title'])}, played by a {own['player']}, it is poor at {listed(weak, 20)}."


def _table(rows: list[list[Any]]) -> str:
    headings, *others = ([short(own) if isinstance(own, str) else own for own in row] for row in rows)
    return table([escaped(heading) for heading in headings], others)
