"""The learning curves of a run, as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

from bornage.output.atomic import staged
from bornage.training.outcome import Outcome

CURVES_FILE = "curves.png"


def write_curves(outcome: Outcome, path: Path) -> None:
    """Plot a run's loss and F1 over time as a PNG file."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    history = outcome.history
    losses.plot(
        [each.seconds / 60 for each in history], [each.loss for each in history], ".-", label="training"
    )
    for name in outcome.after:
        if name == "loss" or "F1" in name.split()[:2]:
            points = [(each.seconds / 60, each.scores[name]) for each in history if name in each.scores]
            axes, label = (losses, "held back") if name == "loss" else (scores, name.replace("$", r"\$"))
            axes.plot([x for x, _ in points], [y for _, y in points], ".-", label=label)
    for axes, title in ((losses, "Loss"), (scores, "F1 on held-back ground")):
        axes.set(title=title, xlabel="minutes")
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    with staged(path, [path], overwrite=True) as draft:
        figure.savefig(draft, dpi=100)
