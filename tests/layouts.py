"""Writes Recordings as EasyCom, Ego4D, RTTM, ELAN, Praat and CSV files. The writers share no code with the readers."""

import collections
import csv
import itertools
import json
import zipfile
from xml.sax.saxutils import escape

import numpy as np
from pympi import Eaf, TextGrid
from scipy.spatial.transform import Rotation

from floorjax.timeline.recording import BOX, GROUP, Gaze, Recording, Utterance

STRIP_PX = 203


def as_easycom(view, name=None, grid_ms=50, duration_ms=None, breaks=()):
    """A view as EasyCom could hold it: the wearer is 2, the others count from 3, and all times lie on the grid."""
    recording = view.recording
    ids = {
        view.wearer: "2",
        **{person: str(number) for number, person in enumerate(view.others, start=3)},
        GROUP: GROUP,
    }
    duration = (duration_ms or recording.duration_ms) // grid_ms * grid_ms
    utterances = []
    for spoken in recording.utterances:
        start, end = (min(round(time / grid_ms) * grid_ms, duration) for time in (spoken.start, spoken.end))
        target = spoken.target and tuple(sorted(ids[person] for person in spoken.target))
        if end > start:
            utterances.append(Utterance(ids[spoken.speaker], start, end, spoken.text, target))
    people = tuple(ids[person] for person in (view.wearer, *view.others))
    faces = np.zeros(0, BOX) if recording.faces is None else recording.faces[recording.faces["end"] <= duration]
    faces["person"] = np.array([people.index(ids[person]) for person in recording.participants])[faces["person"]]
    edges = [0, *breaks, duration]
    gaze = (Gaze(ids[who], start, end, target and ids[target]) for who, start, end, target in recording.gaze)
    return Recording(
        name=name or recording.name,
        duration_ms=duration,
        participants=people,
        wearers=("2",),
        utterances=tuple(utterances),
        spans=tuple(itertools.pairwise(edges)),
        has_addressees=recording.has_addressees,
        gaze=tuple(gaze),
        faces=faces,
        image_size=(1920, 1080),
    )


def easycom_stems(recording):
    """A name for each minute. One minute is skipped at each break, which must fall on a whole minute."""
    breaks = [start for start, _ in recording.spans[1:]]
    assert all(start % 60_000 == 0 for start in breaks)
    starts = range(0, recording.duration_ms, 60_000)
    minutes = [start // 60_000 + sum(cut <= start for cut in breaks) for start in starts]
    return [f"{minute:02}-00-{minute and 280 + minute:03}" for minute in minutes]


def write_easycom(root, recording, stems=None, strip_px=STRIP_PX, poses=False):
    """Transcripts and boxes under root/Main; heads are the faces. Participants are numbers, and the wearer is 2.

    With `poses`, Tracked_Poses is written too, and the boxes are moved to where the wearer's camera sees the heads.
    `poses` may be a function that spoils each frame's (positions, quaternions) on their way to the file.
    """
    boxes = _boxes_by_frame(recording, fps=20)
    if poses:
        seats, heads = seated(recording)
        boxes = _seen_boxes(recording, seats, heads, boxes)
    for index, stem in enumerate(stems or easycom_stems(recording)):
        start, end = index * 60_000, min((index + 1) * 60_000, recording.duration_ms)
        speech = [
            {
                "Start_Frame": (max(spoken.start, start) - start) // 50 + 1,
                "End_Frame": (min(spoken.end, end) - start) // 50,
                "Participant_ID": int(spoken.speaker),
                "Transcription": spoken.text if spoken.start >= start else "",
                "Target_of_Speech": _easycom_target(spoken.target),
            }
            for spoken in recording.utterances
            if spoken.start < end and spoken.end > start
        ]
        frames = [
            [
                {"Participant_ID": int(person), "x1": x1 + strip_px, "y1": y1, "x2": x2 + strip_px, "y2": y2}
                for person, (x1, y1, x2, y2) in boxes[frame]
            ]
            for frame in range(start // 50, end // 50)
        ]
        save_json(root / "Main/Speech_Transcriptions" / recording.name / f"{stem}.json", speech)
        for kind, first in (("Face", 1), ("Head", 0)):
            numbered = [{"Frame_Number": number, "Participants": own} for number, own in enumerate(frames, first)]
            save_json(root / f"Main/{kind}_Bounding_Boxes" / recording.name / f"{stem}.json", numbered)
        if poses:
            tracked = [(seats, own) for own in heads[start // 50 : end // 50]]
            numbered = [
                {"Frame_Number": number, "Participants": _poses(recording, *(poses(*own) if callable(poses) else own))}
                for number, own in enumerate(tracked, 1)
            ]
            save_json(root / "Main/Tracked_Poses" / recording.name / f"{stem}.json", numbered)
    return root


def seated(recording):
    """(people, 3) places at a round table, and (frames, people, 4) quaternions.

    Heads follow the recording's gaze. Without any, a speaker faces their first addressee and the rest face the speaker.
    Whoever faces nobody looks down. The wearer turns only half way, which keeps everyone in view.
    """
    people, wearer = recording.participants, recording.participants.index("2")
    bearings = np.radians(np.insert(np.linspace(35, -35, len(people) - 1), wearer, 90))
    seats = 1.6 * np.cos(bearings)[:, None] * np.stack([np.sin(bearings), 0 * bearings, np.cos(bearings)], axis=1)
    looks = recording.gaze or [
        (person, start, end, speaker if person != speaker else (target or [None])[0])
        for speaker, start, end, _, target, _ in recording.utterances
        for person in people
    ]
    faced = np.full((recording.duration_ms // 50, len(people)), -1)
    for person, start, end, target in looks:
        faced[start // 50 : end // 50, people.index(person)] = people.index(target) if target in people else -1
    lines = np.where(faced[..., None] < 0, (0, 0, 0.8), seats[faced]) - seats
    angles = np.stack([np.arctan2(lines[..., 0], lines[..., 2]), np.radians(40) * (faced < 0)], axis=-1)
    angles[:, wearer] /= 2
    return seats + np.array([-0.4, 1.2, -0.3]), Rotation.from_euler("YX", angles.reshape(-1, 2)).as_quat().reshape(
        *faced.shape, 4
    )


def _seen_boxes(recording, seats, heads, boxes):
    """Through a pinhole. If the recording has boxes, they say who is in view; otherwise all the guests are."""
    wearer, seen = recording.participants.index("2"), collections.defaultdict(list)
    for index, person in enumerate(recording.participants):
        left, up, ahead = Rotation.from_quat(heads[:, wearer]).inv().apply(seats[index] - seats[wearer]).T
        if person != "2":
            centres = np.stack([960 - 650 * left / ahead, 540 - 650 * up / ahead], axis=1).round()
            for frame, (x, y) in enumerate(centres.astype(int).tolist()):
                if not boxes or person in dict(boxes.get(frame, ())):
                    seen[frame].append((person, [x - 50, y - 60, x + 50, y + 60]))
    return seen


def _poses(recording, positions, quaternions):
    keys = [f"Position_{axis}" for axis in "XYZ"] + [f"Quaternion_{axis}" for axis in "XYZW"]
    rows = np.concatenate([positions, quaternions], axis=1).round(4).tolist()
    return [
        {"Participant_ID": int(person), **dict(zip(keys, row, strict=True)), "isUpSideDown": False}
        for person, row in zip(recording.participants, rows, strict=True)
    ]


def _easycom_target(target):
    return [] if target is None else ["Group" if person == GROUP else int(person) for person in target] or ["None"]


def ego4d_clip(recording):
    """Time outside the recording's spans becomes missing voice."""
    tracks = collections.defaultdict(list)
    for frame, own in sorted(_boxes_by_frame(recording, fps=30).items()):
        for person, (x1, y1, x2, y2) in own:
            box = {"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1}
            tracks[person].append({**box, "frame": frame, "video_frame": frame + 900, "clip_frame": None})

    def segment(start, end, person):
        own = {"start_time": start / 1000, "end_time": end / 1000}
        own |= {"start_frame": start * 30 // 1000, "end_frame": end * 30 // 1000}
        parent = {f"video_{key}": value + (30 if "time" in key else 900) for key, value in own.items()}
        return {**own, **parent, "person": person}

    persons = {
        person: {
            "person_id": person,
            "camera_wearer": person == recording.wearers[0],
            "voice_segments": [segment(u.start, u.end, person) for u in recording.utterances if u.speaker == person],
            "tracking_paths": [{"track_id": "t", "suspect": False, "track": tracks[person]}] * bool(tracks[person]),
        }
        for person in recording.participants
    }
    edges = [0, *(time for span in recording.spans for time in span), recording.duration_ms]
    return {
        "clip_uid": recording.name,
        "video_uid": recording.group,
        "valid": True,
        "clip_start_sec": 0,
        "clip_end_sec": recording.duration_ms / 1000,
        "video_start_sec": 30,
        "camera_wearer": {k: v for k, v in persons[recording.wearers[0]].items() if k != "tracking_paths"},
        "persons": list(persons.values()),
        "missing_voice_segments": [segment(a, b, None) for a, b in zip(edges[::2], edges[1::2], strict=True) if b > a],
        "transcriptions": [
            {"transcription": text, "start_time_sec": start / 1000, "end_time_sec": end / 1000, "person_id": speaker}
            for speaker, start, end, text, *_ in recording.utterances
            if text
        ],
        "social_segments_talking": None,
        "social_segments_looking": [],
    }


def write_ego4d(path, recordings):
    """`path` ends in av_train.json or av_val.json. An item is a Recording, or a clip from `ego4d_clip`."""
    videos = collections.defaultdict(list)
    for item in recordings:
        clip = item if isinstance(item, dict) else ego4d_clip(item)
        videos[clip["video_uid"]].append(clip)
    listing = [{"video_uid": uid, "split": path.stem.removeprefix("av_"), "clips": own} for uid, own in videos.items()]
    return save_json(path, {"date": "220101", "version": "2.0", "description": "fixture", "videos": listing})


def write_rttm(folder, recordings):
    """Writes folder/all.rttm and folder/all.uem."""
    turns = [
        f"SPEAKER {each.name} 1 {start / 1000:.3f} {(end - start) / 1000:.3f} <NA> <NA> {speaker} <NA> <NA>\n"
        for each in recordings
        for speaker, start, end, *_ in each.utterances
    ]
    spans = [f"{each.name} 1 {a / 1000:.3f} {b / 1000:.3f}\n" for each in recordings for a, b in each.spans]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "all.rttm").write_text("".join(turns), "utf-8")
    (folder / "all.uem").write_text("".join(spans), "utf-8")
    return folder


def speech_tiers(recording):
    """By name, a tier of (start ms, end ms, label) for each speaker, and one for their addressees."""
    tiers = {}
    for person in recording.participants:
        own = [spoken for spoken in recording.utterances if spoken.speaker == person]
        tiers[person] = [(spoken.start, spoken.end, spoken.text or "x") for spoken in own]
        tiers[f"addressee@{person}"] = [(x.start, x.end, _label(x.target)) for x in own if x.target is not None]
    return tiers


def _label(target):
    return "" if target is None else ", ".join("Group" if each == GROUP else each for each in target) or "none"


def write_elan(path, tiers, participants=(), media=()):
    """A tier named x@A depends on A, and is of references if its times are A's. `media` has (file, origin ms)."""
    document = Eaf()
    document.add_linguistic_type("label", "Symbolic_Association", timealignable=False)
    for name, annotations in tiers.items():
        parent = name.partition("@")[2] or None
        ids = (
            {} if parent is None else dict(zip((x[:2] for x in tiers[parent]), document.tiers[parent][0], strict=True))
        )
        document.add_tier(name, "label" if parent else "default-lt", parent, part=dict(participants).get(name))
        for start, end, label in annotations:
            if parent:
                document.tiers[name][1][document.generate_annotation_id()] = ids[start, end], label, None, None
            else:
                document.add_annotation(name, start, end, label)
    for file, origin in media:
        document.add_linked_file(f"file:///C:/old/{file}", f"./{file}", time_origin=origin or None)
    path.parent.mkdir(parents=True, exist_ok=True)
    document.to_file(str(path))
    return path


def write_textgrid(path, tiers, end_ms, mode="normal", codec="utf-8"):
    grid = TextGrid(xmax=end_ms / 1000)
    for name, annotations in tiers.items():
        tier = grid.add_tier(name)
        for start, end, label in annotations:
            tier.add_interval(start / 1000, end / 1000, label, check=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    grid.to_file(str(path), codec, mode)
    return path


def write_table(path, recordings):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["recording", "speaker", "start", "end", "text", "addressee"])
        for each in recordings:
            for speaker, start, end, text, target, _ in each.utterances:
                writer.writerow([each.name, speaker, start / 1000, end / 1000, text, _label(target)])
    return path


def write_workbook(path, **sheets):
    """An OpenDocument spreadsheet."""

    def cell(value):
        kind = (
            'office:value-type="string"'
            if isinstance(value, str)
            else f'office:value-type="float" office:value="{value}"'
        )
        return f"<table:table-cell {kind}><text:p>{escape(str(value))}</text:p></table:table-cell>"

    def sheet(name, rows):
        body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{body}</table:table>'

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:body>{''.join(map(sheet, sheets, sheets.values()))}</office:body>")
    return path


def save_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, ensure_ascii=False), "utf-8")
    return path


def _boxes_by_frame(recording, fps):
    frames = collections.defaultdict(list)
    for person, start, end, corners in [] if recording.faces is None else recording.faces.tolist():
        for frame in range(round(start * fps / 1000), round(end * fps / 1000)):
            frames[frame].append((recording.participants[person], [round(float(x)) for x in corners]))
    return frames
