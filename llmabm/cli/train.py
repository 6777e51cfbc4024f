"""`llmabm train`: a place adapter, or a LoRA."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import OverwriteOption, PromptsOption, TownOption, call_with, llm_option
from .printing import say

if TYPE_CHECKING:
    from ..training import Trained

app = typer.Typer(help="Train a place adapter, or fine-tune on observed choices.", no_args_is_help=True)

Model = Annotated[
    str | None, llm_option("A Hugging Face name, a GGUF file or a folder, of the Llama family.")
]
Rate = Annotated[float, typer.Option(metavar="R", help="The learning rate at its peak.")]
Seed = Annotated[
    int, typer.Option(metavar="S", min=0, help="The seed for the held-out set and the training samples.")
]
Device = Annotated[str, typer.Option(metavar="D", help="The device for PyTorch to use, such as cuda.")]


@app.command()
def adapter(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .safetensors file to write.")],
    town: TownOption = "kotka",
    llm: Model = None,
    embeddings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Place embeddings.", show_default="from the map")
    ] = None,
    steps: Annotated[int, typer.Option(metavar="N", min=0, help="Each takes 8 places.")] = 120,
    learning_rate: Rate = 0.004,
    scored: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many held-out places to score for each answer.")
    ] = 50,
    seed: Seed = 1,
    prompts: PromptsOption = None,
    device: Device = "cpu",
    overwrite: OverwriteOption = False,
) -> None:
    """Train the adapter for perception=embedded, and score it on held-out parts of the town."""
    from ..training import train_adapter

    trained = call_with(context, train_adapter, town=town or "kotka")
    for wording, scores in trained.scores.groupby("wording", sort=False):
        table = scores.pivot_table("balanced_accuracy", "question", "perception", sort=False)
        table.loc["mean"] = table.mean()
        table.loc["mean area under the ROC curve"] = scores.groupby("perception")["auc"].mean()
        typer.echo(f"Balanced accuracy on held-out places, in the {wording} wording. Chance is 50%.")
        shown = table.rename_axis(index=None, columns=None).to_string(float_format="{:.0%}".format)
        say(shown, "")
    use = ["--town", town or "kotka", *(["--llm", llm] if llm else [])]
    use += ["--set", "perception=embedded", "--set", f"adapter={out}"]
    _finish(trained, use + (["--set", f"embeddings={embeddings}"] if embeddings else []))


@app.command()
def lora(
    context: typer.Context,
    choices: Annotated[Path, typer.Argument(help="A table with the columns question and choice.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .gguf file to write.")],
    llm: Model = None,
    template: Annotated[
        str, typer.Option(metavar="NAME", help="The prompt to train in. The table's columns are its facts.")
    ] = "choose",
    phrasings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="How choices are worded: a feature file, or a table.")
    ] = None,
    steps: Annotated[int, typer.Option(metavar="N", min=1, help="Each takes 6 situations.")] = 60,
    learning_rate: Rate = 0.001,
    rank: Annotated[int, typer.Option(metavar="N", min=1, help="The rank of the LoRA's weight updates.")] = 8,
    scored: Annotated[
        int, typer.Option(metavar="N", min=1, help="The largest number of situations to hold out.")
    ] = 200,
    seed: Seed = 1,
    prompts: PromptsOption = None,
    device: Device = "cpu",
    overwrite: OverwriteOption = False,
) -> None:
    """Fine-tune a LoRA on observed choices, and score it on held-out situations."""
    from ..training import train_lora

    trained = call_with(context, train_lora)
    table = trained.scores.set_index("model").rename(columns=lambda name: name.replace("_", " "))
    typer.echo("On held-out situations:")
    typer.echo(table.rename_axis(index=None).to_string(float_format="{:.3f}".format) + "\n")
    _finish(trained, ["--llm", str(out)])


def _finish(trained: "Trained", use: list[str]) -> None:
    lines = list(trained.notes)
    if trained.disagreement is not None:
        lines.append(
            f"Training took {trained.seconds:,.0f} s. On a sample of probabilities, PyTorch and llama.cpp "
            f"agree to within {trained.disagreement:.4f}."
        )
    say(*lines, f"Wrote {trained.path}. To use it: {shlex.join(use)}")
