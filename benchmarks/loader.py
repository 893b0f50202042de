"""Frames that the loader gives for a CPU second at 280x150, beside PyAV alone on the same clips.

python benchmarks/loader.py SRC
"""

import io
import sys
import tempfile
import time
from statistics import median

import av

import playmill
from playmill._dataset.format import read_sample


def rate(frames_of) -> float:
    start = time.process_time()
    return sum(frames_of) / (time.process_time() - start)


def bare(mp4: bytes) -> int:
    with av.open(io.BytesIO(mp4)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        result = playmill.curate(sys.argv[1], out, size="280x150", budget=150, test=0)
        clips, shards = playmill.load(out), result.manifest["shards"]
        mp4s = [read_sample(result.path / s["path"], at).members["mp4"] for s in shards for at in s["offsets"]]
        rounds = [
            (rate(batch["actions"]["w"].size for batch in clips.batches(8)), rate(map(bare, mp4s))) for _ in range(3)
        ]
    ours, theirs = (median(own) for own in zip(*rounds, strict=True))
    print(f"{ours:,.0f} frames a CPU second, shuffled, in RGB batches: {ours / theirs:.2f} of decoding alone")


if __name__ == "__main__":
    main()
