"""The ladder, and learning from it.

python benchmarks/scenes.py rooms WORK      # 504 rooms with planted defects and look-alikes, in both engines
python benchmarks/scenes.py speed WORK      # the same rooms on one core, beside loading them with trimesh
python benchmarks/scenes.py public WORK --godot3 DEMOS --godot4 DEMOS --others CLONES   # see docs/benchmarks.md
python benchmarks/scenes.py loop WORK       # the repairer, the acceptance model, and recording
python benchmarks/scenes.py train WORK
"""

import argparse
import os
import sys
import time
from collections import Counter, defaultdict
from operator import eq
from pathlib import Path

import numpy as np
import trimesh

import playmill
from playmill._report import scenes as tables
from playmill._scene.feedback.acceptance import AcceptanceModel, scene_features
from playmill._scene.feedback.learn import HELD_OUT_BRIEFS
from playmill._scene.feedback.stand_in import scripted_verdict
from playmill.scene import Trace, verify

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from rooms import KINDS, Room, room

SEEDS = range(3000, 3036)  # none of which was looked at while the checks were written
SEEDS_OF_TRAINING = 10
RECAST_AGENT = {"radius": 0.6, "height": 2, "step": 0.9}  # that of its own demo
PUBLIC = {
    ("godot3", "3d/platformer"): {
        "agent": {"radius": 0.4, "height": 2.1, "speed": 4.5, "jump": 2.58, "gravity": 14},
        "spawn": "Player",
        "goals": "Coins/Coin*",
    },
    ("godot3", "3d/kinematic_character"): {
        "agent": {"radius": 0.45, "height": 0.9, "speed": 3, "jump": 1.27},
        "spawn": "Cubio",
        "goals": "Princess",
    },
    ("godot4", "3d/global_illumination/zdm2.glb"): {"spawn": [-10.4, -6.8, -8.5], "goals": [13.3, -3.6, -17.3]},
    ("godot4", "3d/occlusion_culling_mesh_lod/room.glb"): {"spawn": [-2, 0, -2], "goals": [2, 0, 2]},
    ("godot4", "3d/physical_light_camera_units/living_room.glb"): {"spawn": [0, -1, 10], "goals": [0, -1, 0]},
    ("godot4", "3d/platformer"): {
        "agent": {"radius": 0.4, "height": 2.1, "speed": 6, "jump": 3.55, "gravity": 22},
        "spawn": "Player",
        "goals": "Coins/Coin*",
        "falls": "allow",
    },
    ("godot4", "3d/kinematic_character"): {
        "agent": {"radius": 0.45, "height": 0.9, "speed": 3.5, "jump": 1.62, "gravity": 13},
        "spawn": "Cubio",
        "goals": "Princess",
    },
    ("godot4", "3d/rigidbody_character"): {
        "agent": {"radius": 0.5, "height": 1.7, "jump": 1.88, "gravity": 13},
        "spawn": "Cubio",
        "goals": "Princess",
    },
    ("godot4", "3d/squash_the_creeps"): {
        "agent": {"radius": 0.79, "height": 1.6, "speed": 14, "jump": 2.67, "gravity": 75},
        "spawn": "Player",
        "goals": [10, 0, 10],
    },
    ("godot4", "3d/truck_town/town/town_scene.tscn"): {
        "agent": {"radius": 1, "height": 2, "speed": 10},
        "spawn": "InstancePos",
        "goals": [-8.5, 1.2, -75],
        "ignore": "OuterGroundCollider",
        "falls": "allow",
    },
    ("others", "Starter-Kit-3D-Platformer"): {
        "agent": {"radius": 0.3, "height": 1, "speed": 4.2, "jump": 0.98, "double_jump": True, "gravity": 25},
        "spawn": "Player",
        "goals": "flag",
        "falls": "allow",
    },
    ("others", "Starter-Kit-FPS"): {
        "agent": {"radius": 0.3, "height": 1, "speed": 5, "jump": 1.6, "double_jump": True, "gravity": 20},
        "spawn": "Player",
        "goals": "Enemies/*",
        "falls": "allow",
    },
    ("others", "Starter-Kit-Racing"): {
        "agent": {"radius": 0.5, "height": 1, "step": 0.1},
        "spawn": "Vehicle",
        "goals": [-20, 0, -13],
    },
    ("others", "godot-4-3d-third-person-controller"): {
        "agent": {"radius": 0.5, "height": 2, "speed": 8, "jump": 2.4, "gravity": 30},
        "spawn": "Player",
        "goals": "JumpingPad3",
    },
    ("others", "recastnavigation/RecastDemo/Bin/Meshes/nav_test.obj"): {
        "agent": RECAST_AGENT,
        "spawn": [18.14, -2.37, -21.32],
        "goals": [[-19.21, -2.37, 24.8], [-22.76, -2.37, 2], [-24.48, -2.37, -6.78]],
        "falls": "allow",
    },
    ("others", "recastnavigation/RecastDemo/Bin/Meshes/dungeon.obj"): {
        "agent": RECAST_AGENT,
        "spawn": [22.6, 10, -45.9],
        "goals": [[18.69, 15.8, -73.09], [38.42, 10, -0.12]],
    },
}


def write_rooms(work: Path) -> dict[Path, Room]:
    work.mkdir(parents=True, exist_ok=True)
    made = {work / f"{kind}{seed}.glb": room(kind, seed, turned=seed % 4 > 0) for kind in KINDS for seed in SEEDS}
    for path, planted in made.items():
        if not path.exists():
            planted.write(path)
    return made


def rooms(args: argparse.Namespace) -> None:
    made = write_rooms(args.work)
    verdicts = {}
    for engine in ("mujoco", "godot"):
        scenes = verify(made.keys(), engine=engine).scenes
        verdicts[engine] = [[check.name for check in scene.problems] for scene in scenes]
        errors = defaultdict(list)
        for planted, scene, verdict in zip(made.values(), scenes, verdicts[engine], strict=True):
            if verdict != planted.failing or (verdict and planted.culprit not in scene.problems[0].objects):
                print("  wrong:", scene.id, [check.message for check in scene.problems])
            elif verdict and planted.size:
                errors[planted.kind].append(abs(scene.problems[0].value - planted.size))
        right = share_equal([planted.failing for planted in made.values()], verdicts[engine])
        again = verify(reversed(made), engine=engine).scenes[::-1]
        print(f"{engine}: {right:.1%} right; {sum(map(eq, scenes, again))} the same in reverse order")
        print("  worst error in mm:", {kind: round(1000 * max(metres)) for kind, metres in errors.items()})
    print(f"They agree on {share_equal(*verdicts.values()):.1%}")


def share_equal(first: list, second: list) -> float:
    return sum(map(eq, first, second)) / len(first)


def speed(args: argparse.Namespace) -> None:
    paths = list(write_rooms(args.work))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    seconds = {}
    for name, work in (
        ("trimesh.load", lambda files: list(map(trimesh.load, files))),
        ("mujoco", lambda files: verify(files, workers=1)),
        ("godot", lambda files: verify(files, engine="godot", workers=1)),
    ):
        work(paths[:1])
        began = time.perf_counter()
        work(paths)
        seconds[name] = time.perf_counter() - began
        print(f"{name}: {len(paths) / seconds[name]:.1f} rooms/s, {seconds[name] / seconds['trimesh.load']:.1f} loads")


def public(args: argparse.Namespace) -> None:
    for (branch, name), profile in PUBLIC.items():
        result = verify(getattr(args, branch) / name, profile=profile)
        (scene,) = result.scenes
        playmill.write_report(result, args.work / f"{branch}-{scene.id}.html")
        print(name, *(f"{check.name}: {check.status}. {check.message}" for check in scene.checks), sep="\n  ")


def loop(args: argparse.Namespace) -> None:
    store = playmill.scene.propose(args.work / "traces.db", map(str, HELD_OUT_BRIEFS), count=4, seed=1000)
    traces = list(store)
    superseded = {trace.repairs for trace in traces}
    proposed = [trace for trace in traces if not trace.repairs]
    repaired = [trace for trace in traces if trace.id not in superseded]
    for name, group in (("proposed", proposed), ("repaired", repaired)):
        print(f"{name}: {sum(trace.scene.passed for trace in group)} of {len(group)} pass")
    print_acceptance_auc([trace for trace in proposed if trace.survived])

    for trace in traces:
        if trace.scene.passed and not trace.verdicts:
            store.judge(trace.id, scripted_verdict(trace.scene), judged_by="scripted")
    options = {"judged_by": "scripted", "episodes": 20, "seconds": 20, "size": (320, 180), "seed": 2}
    playmill.record("scene", args.work / "play", maps=[store.path], **options)
    episodes = playmill.audit(args.work / "play").episodes
    offsets = Counter(episode.offset_frames for episode in episodes)
    findings = Counter(finding.kind for episode in episodes for finding in episode.findings)
    print("offsets", offsets, findings)


def print_acceptance_auc(traces: list[Trace]) -> None:
    examples = np.array([scene_features(trace.scene, trace._outline) for trace in traces])
    accepted = np.array([scripted_verdict(trace.scene) == "accept" for trace in traces])
    rng = np.random.default_rng(0)
    for count in (20, 80):
        areas = []
        for _ in range(50):
            seen, unseen = np.split(rng.permutation(len(traces)), [count])
            if model := AcceptanceModel.fit(list(examples[seen]), accepted[seen].astype(float).tolist()):
                chances = model.predict(list(examples[unseen]))
                truth = accepted[unseen]
                areas.append(np.mean(chances[truth, None] > chances[~truth]))
        print(f"After {count} scripted verdicts, the AUC is {np.mean(areas):.2f}")


def train(args: argparse.Namespace) -> None:
    result = playmill.scene.train(args.work / "train", budget=800, seeds=SEEDS_OF_TRAINING)
    playmill.write_report(result, args.work / "train.html")
    print(*tables.training_rows(result), *result.differences, sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rooms, speed, public, loop, train)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("work", type=Path)
    parser.add_argument("--godot3", type=Path)
    parser.add_argument("--godot4", type=Path)
    parser.add_argument("--others", type=Path)
    args = parser.parse_args()
    parts[args.part](args)
