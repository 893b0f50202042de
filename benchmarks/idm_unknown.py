"""How much of each video the generalist leaves without inputs, and how sure it is of the rest.

python benchmarks/idm_unknown.py WORK [SRC ...]

It needs ffmpeg, which draws the test patterns. Each video is inferred as two known titles, and as an unknown one.
"""

import argparse
import json
import subprocess
from pathlib import Path

from matplotlib.cbook import get_sample_data

import playmill

PHOTO = f"movie={get_sample_data('grace_hopper.jpg', asfileobj=False)},loop=-1:1,setpts=N/30/TB"
PATTERNS = {  # ffmpeg's filters
    "automaton": "cellauto=rule=110",
    "colour-chart": "colorchart",
    "fractal": "sierpinski=s=320x180:seed=1",
    "ramps": "yuvtestsrc",
    "snow": "color=gray:s=80x46,noise=alls=100:allf=t+u",
    "white": "color=white",
    "photo": PHOTO,
    "panned-photo": f"{PHOTO},crop=320:180:t*20:100+t*10",
}


def gather(folder: Path, sources: list[Path]) -> None:
    folder.mkdir(parents=True)
    for name, pattern in PATTERNS.items():
        encoding = ["-t", "8", "-r", "30", "-s", "320x180", "-pix_fmt", "yuv420p", "-preset", "veryfast"]
        source = ["-f", "lavfi", "-i", pattern]
        subprocess.run(["ffmpeg", "-v", "error", *source, *encoding, folder / f"{name}.mp4"], check=True)
    for video in (video for source in sources for video in source.glob("*.mp4")):
        (folder / f"{video.parent.name}-{video.name}").symlink_to(video.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sources", type=Path, nargs="*")
    args = parser.parse_args()
    videos = args.work / "videos"
    gather(videos, args.sources)
    for title in ("freedoom", "openarena", "unknown"):
        (videos / "playmill.json").write_text(json.dumps({"title": title}))
        for episode in playmill.idm.infer("generalist", videos, args.work / f"as-{title}").episodes:
            share = episode["unknown"] / episode["frames"]
            print(f"As {title}: {episode['id']:32} {share:6.1%} unknown, confidence {episode['confidence']:.3f}")


if __name__ == "__main__":
    main()
