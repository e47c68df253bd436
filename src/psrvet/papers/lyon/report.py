"""The results of the experiments, as tables for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from psrvet.drawing.text_tables import table
from psrvet.folds.lyon import FEATURE_NAMES

_COMPARED = ("recall", "fpr", "f1", "recall_at_max_fpr")


def tables(results: Mapping[str, Any]) -> Iterator[str]:
    yield table("Training rows after sampling", results["samplings"])
    methods = [row["method"] for row in results["methods"]]
    order = sorted(range(len(methods)), key=lambda at: methods.index(methods[at]))
    ours = [results["methods"][at] for at in order]
    title = (
        "On {pulsars:,} pulsars and {others:,} others held out. Max FPR is {percent:g}%.\n"
        "Untuned is each learner's own threshold, as in the paper."
    ).format(**results["tested"], percent=100 * results["max_fpr"])
    yield table(title, ours, [key for key in ours[0] if key != "untuned_specificity"])
    if "as_published" in results:
        published = [f"published_{key}" for key in _COMPARED]
        beside = [
            row | {f"published_{key}": results["as_published"][at][key] for key in _COMPARED}
            for row, at in zip(ours, order, strict=True)
        ]
        title = "As published, beside ours, on the same held-out rows."
        yield table(title, beside, ["method", "sampling", *published, *_COMPARED])
    yield table(
        "Features of the training rows, by joint mutual information (bits). AUC is of each alone,\n"
        "and recall that of a net on the features down to it. "
        f"--top-features {results['features_enough']} is within one standard error of the best.",
        results["features"],
    )
    if kinds := results["periods"]:
        yield table(
            "Millisecond and normal pulsars: cross-validated recall at max FPR. Gained and lost\n"
            "count the pulsars that their own model finds, against their own threshold.",
            kinds,
            [key for key in kinds[0] if key not in FEATURE_NAMES],
        )
        yield table("Median features of the pulsars", kinds, ["kind", *FEATURE_NAMES])
