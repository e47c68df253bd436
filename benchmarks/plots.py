"""How well plots are read, as they come and as people copy them.

    python benchmarks/plots.py DATA/plots [--variants NAME...] [--every N] [--misses]

`index.csv` there has `path,layout,label,period,dm,fold`. An original's period and DM are judged
against the index, and all of a copy's numbers against those read from the original. Drawing
PostScript as pixels needs Ghostscript.
"""

import argparse
import csv
import gzip
import io
import operator
import subprocess
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import psrvet
from psrvet.errors import ReadError
from psrvet.formats import parse
from psrvet.formats.plots import recogniser

NOT_FOLDS = ("single-pulse", "single-pulse-spd", "sky-map")
NUMBERS = ("period", "period_bary", "pdot", "dm", "ra", "dec", "mjd", "mjd_bary")


def saved(image, kind="PNG", **options):
    image.save(stream := io.BytesIO(), kind, compress_level=1, **options)
    return stream.getvalue()


def scaled(image, across, how=Image.Resampling.LANCZOS):
    return image.resize((across, round(image.height * across / image.width)), how)


def screenshot(image):
    """In a window on a desktop, with some text around it."""
    image = scaled(image, round(image.width * min(0.93, 1000 / image.height)))
    desktop = Image.new("RGB", (image.width + 700, image.height + 300), (48, 56, 70))
    pen = ImageDraw.Draw(desktop)
    pen.rectangle((380, 90, 420 + image.width, 200 + image.height), (225, 225, 225), "black")
    for row in range(30):
        pen.text((20, 20 + 30 * row), f"beam_{row:02d}/candidate_{row}.png", "white")
    desktop.paste(image, (400, 160))
    return saved(desktop)


def shrunk(image, across, quality):
    image = scaled(image, min(across, image.width))
    return saved(image, "JPEG", quality=quality) if quality else saved(image)


OF_PIXELS = {
    "jpeg-75": partial(saved, kind="JPEG", quality=75),
    "jpeg-30": partial(saved, kind="JPEG", quality=30),
    "turned": lambda image: saved(image.rotate(90, expand=True)),
    "screenshot": screenshot,
    "negative": lambda image: saved(ImageOps.invert(image)),
    "enlarged": lambda image: saved(
        scaled(image, image.width * 13 // 10, Image.Resampling.BICUBIC)
    ),
    "640-bilinear": lambda image: saved(scaled(image, 640, Image.Resampling.BILINEAR)),
    **{
        f"{across}-{quality or 'png'}": partial(shrunk, across=across, quality=quality)
        for across, quality in [(900, 50), (800, 0), (800, 60), (720, 75), (640, 85), (540, 0)]
    },
}
OF_POSTSCRIPT = {
    f"gs-{dpi}{'-smooth' * smooth}": (dpi, smooth)
    for dpi, smooth in [(50, 1), (60, 1), (72, 0), (72, 1), (100, 0), (100, 1), (150, 0), (300, 0)]
}


def variant_of(data, name):
    is_postscript = data.startswith(b"%!")
    if name == "original":
        return data
    if name in OF_PIXELS and not is_postscript:
        image = Image.open(io.BytesIO(data)).convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(image, mask=image)
        return OF_PIXELS[name](paper)
    if name in OF_POSTSCRIPT and is_postscript:
        dpi, smooth = OF_POSTSCRIPT[name]
        options = f"-q -sDEVICE=png16m -r{dpi} -dGraphicsAlphaBits={1 + 3 * smooth} -o - -"
        return subprocess.check_output(["gs", *options.split()], input=data)
    return None


def index(folder):
    with (folder / "index.csv").open() as lines:
        for row in csv.DictReader(lines):
            data = (folder / row["path"]).read_bytes()
            yield row | {"data": gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data}


def attempt(data):
    """The fold or the error, and the CPU time, with nothing remembered from other plots."""
    recogniser._recognise.cache_clear()
    start = time.process_time()
    try:
        result = parse(data, "plot")
    except ReadError as error:
        result = error
    return result, time.process_time() - start


def likeness(panel, other):
    """The correlation of two panels of one shape, with each row scaled alike, at the best phase."""
    if panel is None or other is None or panel.shape != other.shape:
        return np.nan
    rows = [each - each.mean(axis=1, keepdims=True) for each in (panel, other)]
    a, b = (each / np.maximum(each.std(axis=1, keepdims=True), 1e-30) for each in rows)
    lags = np.fft.irfft((np.fft.rfft(a) * np.fft.rfft(b).conj()).sum(axis=0), a.shape[1])
    return lags.max() / np.sqrt(np.square(a).sum() * np.square(b).sum())


def as_printed(value, truth):
    """Whether a value is the truth, rounded to the digits that it has."""
    decimals = len(np.format_float_positional(value, 15, unique=True).partition(".")[2])
    return abs(value - truth) <= min(0.51 * 10.0**-decimals, 0.01 * abs(truth))


def misread(fold, row, is_original):
    """The numbers that differ from the truth, where both are known."""
    if is_original:
        truths = {name: float(row[name]) for name in ("period", "dm") if row[name]}
        same = as_printed
    else:
        truths, same = {name: getattr(row["read"], name) for name in NUMBERS}, operator.eq
    pairs = {name: (getattr(fold, name), truth) for name, truth in truths.items()}
    return {name: pair for name, pair in pairs.items() if None not in pair and not same(*pair)}


def report_variant(name, rows, misses):
    counts, times = Counter(), []
    for row in rows:
        if (data := variant_of(row["data"], name)) is None:
            continue
        fold, seconds = (row["read"], row["seconds"]) if name == "original" else attempt(data)
        failed, original = isinstance(fold, ReadError), row["read"]
        if row["layout"] in NOT_FOLDS:
            counts["other images scored"] += not failed
            continue
        times.append(seconds)
        faults = fold.cause if failed else misread(fold, row, name == "original")
        if misses and faults:
            print("   ", row["path"], faults)
        if failed:
            continue
        passes, passed = psrvet.score([fold, original]) >= 0.5
        counts.update(read=1, misread=int(bool(faults)))
        counts.update(field for field in (*NUMBERS, "freqs") if getattr(fold, field) is not None)
        counts["same cells"] += fold.subints.shape == original.subints.shape
        counts["same verdict"] += passes == passed
        counts[f"labelled {row['label'] or 'nothing'} and kept"] += passes
    if times:
        tally = ", ".join(f"{what} {count}" for what, count in counts.items())
        print(f"{name}, of {len(times)}: {tally}; CPU {1e3 * np.mean(times):.0f} ms", flush=True)


def report_speed(rows):
    pngs = [row for row in rows if row["data"].startswith(b"\x89PNG")]
    start = time.process_time()
    for row in pngs:
        Image.open(io.BytesIO(row["data"])).load()
    decoding, reading = time.process_time() - start, sum(row["seconds"] for row in pngs)
    print(
        f"{len(pngs)} PNG plots: {1e3 * reading / len(pngs):.0f} ms of CPU each, "
        f"{reading / decoding:.1f} times what Pillow takes to decode them"
    )


def report_pairs(folder, rows):
    """Each plot against the fold that it was drawn from."""
    found = {}
    for row in filter(lambda row: row["fold"], rows):
        plot, fold = row["read"], psrvet.read(folder / row["fold"])
        scores = psrvet.score([plot, fold])
        kind = row["layout"] + " PostScript" * row["path"].endswith(".gz")
        found.setdefault(kind, []).append(
            (
                likeness(plot.subints, fold.subints),
                likeness(plot.subbands, fold.subbands),
                abs(scores[0] - scores[1]),
                (scores[0] >= 0.5) == (scores[1] >= 0.5),
                abs(plot.period / fold.period - 1) < 1e-5 and abs(plot.dm - fold.dm) < 0.5,
            )
        )
    for kind, results in found.items():
        times, bands, gaps, verdicts, numbers = np.array(results).T
        print(
            f"{kind}, {len(results)} pairs: correlation median (least) of sub-integrations "
            f"{np.nanmedian(times):.3f} ({np.nanmin(times):.3f}), of sub-bands "
            f"{np.nanmedian(bands):.3f} ({np.nanmin(bands):.3f}); other shapes "
            f"{np.isnan(times + bands).sum()}; same period and DM {numbers.sum():.0f}; "
            f"same verdict {verdicts.sum():.0f}; scores differ by at most {gaps.max():.3f}"
        )


def main():
    names = ["original", *OF_PIXELS, *OF_POSTSCRIPT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--variants", nargs="*", choices=names, default=names)
    parser.add_argument("--every", type=int, default=1, help="Vary every Nth plot.")
    parser.add_argument("--misses", action="store_true", help="List what was not read rightly.")
    options = parser.parse_args()
    rows = list(index(options.folder))
    for row in rows:
        row["read"], row["seconds"] = attempt(row["data"])
    unread = [
        row for row in rows if isinstance(row["read"], ReadError) and row["layout"] not in NOT_FOLDS
    ]
    print(f"{len(rows)} images; plots not read as they come: {[row['path'] for row in unread]}")
    rows = [row for row in rows if row not in unread]
    report_speed(rows)
    report_pairs(options.folder, rows)
    for name in options.variants:
        report_variant(name, rows[:: 1 if name == "original" else options.every], options.misses)


if __name__ == "__main__":
    main()
