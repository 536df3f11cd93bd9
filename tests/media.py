"""Writes audio, video and a tiny Omni for tests. The writers share no code with the decoder."""

import dataclasses
import json
import wave

import av
import numpy as np

from floorjax.timeline.recording import BOX, Recording, Utterance
from tests import layouts

SCALE = 6  # the generated EasyCom videos are this many times smaller than the real ones
CAMERA = (1920 // SCALE, 1080 // SCALE)
STRIP = 34
COLOURS = {"3": (220, 60, 60), "4": (60, 60, 220)}


def write_wav(path, samples, rate, width=2):
    """Floats from -1 to 1, as (samples,) or (samples, channels)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes((samples * (2 ** (8 * width - 1) - 1)).round().astype(f"<i{width}").tobytes())
    return path


def write_movie(path, images=(), fps=20, sounds=(), rate=48_000, codecs=("ffv1", "pcm_s16le"), ticks=None):
    """`sounds` are (first sample, floats) pairs; `ticks` numbers the images, if they are not 0, 1, 2 and so on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        video = file.add_stream(codecs[0], fps) if len(images) else None
        audio = file.add_stream(codecs[1], rate, layout="mono") if sounds else None
        if video:
            video.height, video.width = images[0].shape[:2]
            video.pix_fmt = {"ffv1": "bgr0", "png": "rgb24"}.get(codecs[0], "yuv420p")
            for tick, image in zip(ticks or range(len(images)), images, strict=True):
                frame = av.VideoFrame.from_ndarray(image, format="rgb24")
                frame.pts = tick
                file.mux(video.encode(frame))
            file.mux(video.encode())
        for first, sound in sounds:
            for start in range(0, len(sound), 4000):
                frame = av.AudioFrame.from_ndarray(np.float32([sound[start : start + 4000]]), "flt", "mono")
                frame.sample_rate, frame.pts = rate, first + start
                file.mux(audio.encode(frame))
        if audio:
            file.mux(audio.encode())
    return path


def voices(recording, rate, seed=0):
    """A tone for each participant while they speak, over faint noise."""
    time = np.arange(recording.duration_ms * rate // 1000) / rate
    sound = np.random.default_rng(seed).normal(0, 0.002, len(time))
    for speaker, start, end, *_ in recording.utterances:
        part = slice(start * rate // 1000, end * rate // 1000)
        sound[part] += 0.2 * np.sin(2 * np.pi * 300 * (1 + recording.participants.index(speaker)) * time[part])
    return sound


def dinner(name, duration_ms=2400):
    """Guest 3 drifts right and stays in view. Guest 4 drifts down, in view from 600 to 1400 ms and from 2000 ms on."""
    speech = (Utterance("3", 100, 700, "so", ("2",)), Utterance("2", 900, 1500, "yes", ("3",)))
    boxes = []
    for start in range(0, duration_ms, 50):
        x = y = start // 50 % 60 * 2 * SCALE
        boxes.append((1, start, start + 50, (x, 300, x + 240, 540)))
        if 600 <= start < 1400 or start >= 2000:
            boxes.append((2, start, start + 50, (1380, y, 1620, y + 240)))
    fields = {"has_addressees": True, "faces": np.array(boxes, BOX), "image_size": (1920, 1080)}
    return Recording(name, duration_ms, ("2", "3", "4"), ("2",), speech, ((0, duration_ms),), **fields)


def dinner_images(recording, strip_colour=(0, 255, 0)):
    images = np.full((recording.duration_ms // 50, CAMERA[1], STRIP + CAMERA[0], 3), 110, np.uint8)
    images[:, :, :STRIP] = strip_colour
    for person, start, _, corners in recording.faces.tolist():
        x1, y1, x2, y2 = (int(corner) // SCALE for corner in corners)
        face = images[start // 50, y1:y2, STRIP + x1 : STRIP + x2]
        face[:] = COLOURS[recording.participants[person]]
        face[10:15, 8:14] = face[10:15, 26:32] = face[26 : 28 + start // 50 % 6, 12:28] = 0  # eyes and a moving mouth
    return images


def easycom_paths(root, name, stem="00-00-000"):
    """The audio and the video."""
    return (
        root / "Main/Glasses_Microphone_Array_Audio" / name / f"{stem}.wav",
        root / "Main/Video_Compressed" / name / f"{stem}.mp4",
    )


def write_dinner(root, recording, seed=0):
    """A recording of under a minute in EasyCom's layout, with six channels at 48 kHz and a lossless 20 fps video."""
    layouts.write_easycom(root, recording, strip_px=STRIP * SCALE)
    audio, video = easycom_paths(root, recording.name)
    write_wav(audio, voices(recording, 48_000, seed)[:, None] * np.linspace(0.5, 1, 6), 48_000, width=4)
    write_movie(video, dinner_images(recording), codecs=("png", None))
    return root


def write_faces(path, recording):
    """The boxes of `dinner_images`, as `floorjax stream --faces` reads them."""
    lines = {start: {} for start in range(0, recording.duration_ms, 50)}
    for person, start, _, corners in recording.faces.tolist():
        lines[start][recording.participants[person]] = (np.divide(corners, SCALE) + (STRIP, 0) * 2).tolist()
    path.write_text("".join(json.dumps({"time_ms": time, "faces": faces}) + "\n" for time, faces in lines.items()))
    return path


def write_talks(folder, count=3, seconds=20):
    """RTTM beside 44.1 kHz WAV files, in which the wearer A and the speaker B take turns."""
    recordings = []
    for index in range(count):
        rng, speech, time = np.random.default_rng(index), [], 300
        while time < seconds * 1000 - 3000:
            speech.append(Utterance("AB"[len(speech) % 2], time, end := time + int(rng.integers(800, 1800))))
            time = end + int(rng.choice([-350, 450]))
        empty = Recording(f"talk{index}", seconds * 1000, ("A", "B"), ("A",), (), ((0, seconds * 1000),))
        recordings.append(dataclasses.replace(empty, utterances=tuple(speech)))
        write_wav(folder / f"talk{index}.wav", voices(recordings[-1], 44_100, index), 44_100)
    return layouts.write_rttm(folder, recordings)


def write_tiny_omni(folder):
    from benchmarks.random_omni import write_omni

    small = {"hidden_size": 32, "intermediate_size": 32, "initializer_range": 0.2}
    sizes = {
        "audio_config": {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32, "d_model": 16}
        | {"output_dim": 32, "initializer_range": 0.2},
        "vision_config": small | {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "fullatt_block_indexes": [1]},
        "text_config": small
        | {"num_hidden_layers": 5, "num_attention_heads": 2, "num_key_value_heads": 1}
        | {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e6}},
    }
    return write_omni(folder, sizes)
