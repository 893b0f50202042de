"""Record bot play of a real game, with exact inputs and pose, as a plain folder."""

from playmill.record.session import record
from playmill.record.styles import STYLES

__all__ = ["STYLES", "record"]
