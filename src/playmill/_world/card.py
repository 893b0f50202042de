"""README.md: a Hugging Face model card."""

from collections.abc import Iterator

from playmill._audit.findings import duration
from playmill._world.about import About
from playmill._write.markdown import escaped, table
from playmill._write.stretches import listed
from playmill._write.summary import UNDECLARED, short

_HEADER = "---\nlibrary_name: playmill\ntags:\n- playmill\n- world-model\n- diffusion\n---\n\n"
_TERMS = ("title", "provenance", "licence", "consent")


def card(about: About) -> str:
    return _HEADER + "\n\n".join(_body(about)) + "\n"


def _body(about: About) -> Iterator[str]:
    shape, scale, training = about.upsampler or about.dynamics, about.mouse_degrees_per_count, about.training
    yield "# World model"
    yield escaped(
        f"From four frames and inputs it makes the next frame, at {shape.width}x{shape.height} and {about.fps:g} a "
        f"second. Its controls are {listed(list(about.controls), 40)}."
        + (f" A count of the mouse is {scale:g} degrees." if scale else "")
    )
    yield "```\nplaymill world play THIS_FOLDER --real RECORDINGS\n```"
    yield "It follows DIAMOND's method. It remembers nothing that has left those four frames."
    yield "## Training data, licence and consent"
    yield "As the sources declare them. A model can reproduce pictures that it was trained on."
    heading = "This model"
    while training:
        settings = training["settings"]
        shuffled = ", **on shuffled inputs, as a control**" * settings["shuffled"]
        yield f"{heading}: its {settings['part']}, in {training['steps']:,} steps{shuffled}."
        rows = [[*(short(own[n] or UNDECLARED) for n in _TERMS), duration(own["seconds"])] for own in training["data"]]
        yield table(["Title", "Inputs", "Licence", "Consent", "Time"], rows)
        training, heading = training["base"], "The model that it started from"
