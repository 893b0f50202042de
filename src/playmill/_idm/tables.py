"""Scores as rows of text, for the terminal, the card and the page."""

from typing import Any

from playmill._audit.findings import duration

_Scores = list[dict[str, Any]]
_SHARES = {"key_accuracy": "Key accuracy", "idle_accuracy": "The same if always idle"}
_FIGURES = {
    "mean_f1": "Mean key F1",
    "movement_f1": "Movement keys' F1",
    "event_f1": "Event F1",
    "mouse_r2": "Mouse R²",
    "axes_r2": "Other axes' R²",
}
_D2E = {
    "pearson_x": "Pearson X",
    "pearson_y": "Pearson Y",
    "scale_x": "scale ratio X",
    "scale_y": "scale ratio Y",
    "keyboard_accuracy": "keyboard accuracy",
    "button_accuracy": "button accuracy",
}


def score_rows(scores: _Scores) -> list[list[str]]:
    """A column for each title, regime and kind of player. A row that none has is left out."""
    rows = [
        ["", *(own["title"] + " (unknown)" * (not own["known_title"]) for own in scores)],
        ["Inputs", *(own["regime"] for own in scores)],
        ["Played by", *(own["player"] for own in scores)],
        ["Contributors", *(f"{own['contributors']:,}" for own in scores)],
        ["Time", *(duration(own["seconds"]) for own in scores)],
    ]
    rows += [[words, *(cell(own[name], ".1%") for own in scores)] for name, words in _SHARES.items()]
    rows += [[words, *(cell(own[name]) for own in scores)] for name, words in _FIGURES.items()]
    for key in dict.fromkeys(key for own in scores for key in own["keys"]):
        rows.append([f"F1 of {key}", *(cell(own["keys"].get(key, {}).get("f1")) for own in scores)])
    rows += [[f"D2E's {words}", *(cell(own["d2e"][name]) for own in scores)] for name, words in _D2E.items()]
    for name, words in (("rows_right", "Rows that are wholly right"), ("calibration_error", "Error of the confidence")):
        rows.append([words, *(cell(own[name], ".1%") for own in scores)])
    return [row for row in rows if any(row[1:])]


def curve_figures(point: dict[str, Any]) -> dict[str, float | None]:
    """Of the kind of play that there is most of."""
    own = max(point["scores"], key=lambda scores: scores["seconds"])
    return {words: own[name] for name, words in _FIGURES.items()} | {"Mouse Pearson X": own["d2e"]["pearson_x"]}


def curve_rows(points: list[dict[str, Any]]) -> list[list[str]]:
    figures = [curve_figures(point) for point in points]
    names = [name for name in figures[0] if any(own[name] is not None for own in figures)]
    rows = [
        [
            f"{'Adapted' if point['start'] == 'base' else 'From scratch'}, {duration(point['seconds'])}"
            if point["seconds"]
            else "Zero-shot",
            *(cell(own[name]) for name in names),
        ]
        for point, own in zip(points, figures, strict=True)
    ]
    return [["Captured play", *names], *rows]


def cell(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else format(value, form)
