"""`somwatch map`: plain self-organizing maps of any table, and pictures of them."""

import io
import re
import sys
import tomllib
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from somwatch.errors import InputError, ModelFileError
from somwatch.recordings.options import ReadOptions
from somwatch_service.cli.reading import reads_recordings, show_notes
from somwatch_service.cli.remote import print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from somwatch import Model
    from somwatch_service.cli.named_map import NamedMap

_PICTURES = ("png", "svg", "pdf")
_Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Tables of numbers, or folders of them.")
]
_MapFile = Annotated[Path, typer.Argument(metavar="MAP", help="A file from `somwatch map train`.")]
_Lattice = Annotated[str, typer.Option(metavar="KIND", help="rect, hex or random.")]
_Method = Annotated[str, typer.Option(metavar="NAME", help="batch, online, kmeans, competitive or elastic.")]
_Raw = Annotated[bool, typer.Option("--raw", help="Do not scale each column to mean 0 and deviation 1.")]
_More = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other option of train_map, such as toroidal=true."),
]


class Picture(StrEnum):
    umatrix = "umatrix"
    distances = "distances"
    hits = "hits"
    components = "components"
    regions = "regions"
    weights = "weights"
    path = "path"


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help="Train, examine and draw a plain map of any table.")
    for command in (train, sizes, clusters, match, plot):
        group.command()(command)
    app.add_typer(group, name="map")


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9}){0,2}", text):
        raise InputError(f"A shape is written like 100, 20x30 or 5x5x5, not {text!r}.")
    return tuple(map(int, text.split("x")))


def _keywords(more: list[str] | None, **given: Any) -> dict[str, Any]:
    """The keywords of `train_map`, checked before any file is read."""
    from somwatch.som import MapOptions

    for item in more or ():
        name, _, text = item.partition("=")
        try:
            given[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:  # a bare word, such as bubble
            given[name] = text
    MapOptions.from_mapping(given)
    return given


def _picture_format(path: Path) -> str:
    if path.suffix[1:].lower() not in _PICTURES:
        raise InputError(f"A picture's name must end in .{', .'.join(_PICTURES)}, unlike {path}.")
    return path.suffix[1:].lower()


def _save(figure: "Figure", path: Path) -> None:
    from somwatch.files import write_atomically

    picture = io.BytesIO()
    figure.savefig(picture, format=_picture_format(path), dpi=120, bbox_inches="tight")
    write_atomically(path, picture.getvalue())
    typer.echo(f"Wrote {path}", err=True)


@reads_recordings
def train(
    files: _Files,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MAP", help="Where to write the map.")],
    options: ReadOptions,
    shape: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS", help="One to three numbers.")] = "20x20",
    lattice: _Lattice = "hex",
    method: _Method = "batch",
    raw: _Raw = False,
    more: _More = None,
) -> None:
    """Train a map and print its quality."""
    from somwatch.som import load_map, measure_quality, train_map
    from somwatch_service.cli.named_map import NamedMap, read_table, standardise

    keywords = _keywords(more, shape=_shape(shape), lattice=lattice, method=method)
    if any(output.resolve() == file.resolve() for file in files):
        raise InputError(f"{output} is one of the input files. Give the map another name.")
    if output.is_file() and output.stat().st_size:
        try:
            load_map(output)
        except ModelFileError:
            raise InputError(
                f"{output} exists and is not a map, so it is left alone. Give -o another name."
            ) from None
    table = read_table(files, options)
    scaling = table.scaling(raw)
    rows = standardise(table.values, scaling)
    som = train_map(rows, **keywords)
    NamedMap.of(som, table, scaling).save(output)
    figures = measure_quality(som, rows)
    typer.echo(
        f"Quantization error   {figures.quantization_error:.4g}\n"
        f"Topographic error    {figures.topographic_error:.1%}\n"
        f"Neighbour distance   {figures.neighbour_distance:.4g}\n"
        f"Dead units           {figures.dead_units} of {som.lattice.size}"
    )
    typer.echo(f"Wrote {output}", err=True)


@reads_recordings
def sizes(
    files: _Files,
    options: ReadOptions,
    shapes: Annotated[
        str, typer.Option(metavar="LIST", help="Shapes to try.")
    ] = "3x3,5x5,10x10,15x15,20x20,30x30",
    by: Annotated[
        str, typer.Option(metavar="RULE", help="Least held-out error, or largest separation.")
    ] = "error",
    picture: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE.png", help="Draw the sweep.")
    ] = None,
    lattice: _Lattice = "hex",
    method: _Method = "batch",
    raw: _Raw = False,
    more: _More = None,
) -> None:
    """Try several shapes and mark the best."""
    from somwatch.som import best_trial, sweep_shapes
    from somwatch.som.checks import check_choice
    from somwatch.som.quality import CRITERIA
    from somwatch_service.cli.named_map import read_table, standardise

    names = [name.strip() for name in shapes.split(",")]
    tried, keywords = [_shape(name) for name in names], _keywords(more, lattice=lattice, method=method)
    if "shape" in keywords:
        raise InputError("A sweep takes its shapes from --shapes.")
    check_choice("--by", by, CRITERIA)
    table = read_table(files, options)
    trials = sweep_shapes(standardise(table.values, table.scaling(raw)), tried, **keywords)
    best = best_trial(trials, by)
    lines = [
        (
            name,
            t.quality.winners,
            f"{t.quality.separation:.4g}",
            f"{t.held_out_error:.4g}",
            "best" * (t is best),
        )
        for name, t in zip(names, trials, strict=True)
    ]
    print_table(("SHAPE", "WINNERS", "SEPARATION", "HELD-OUT ERROR", ""), lines)
    if picture:
        from somwatch.som.plots import plot_sizes

        _save(plot_sizes(trials, by), picture)


@reads_recordings
def clusters(
    map_file: _MapFile,
    files: _Files,
    options: ReadOptions,
    count: Annotated[
        int | None, typer.Option(help="Ignore the map's regions and form this many clusters.")
    ] = None,
) -> None:
    """Describe each region of a map by the columns that set it apart."""
    from somwatch.som import cluster_units, describe_clusters
    from somwatch_service.cli.named_map import NamedMap

    named = NamedMap.load(map_file)
    zones = named.unit_labels if count is None else cluster_units(named.map, count, hits=named.unit_hits)
    scaling = dict(zip(named.sensors, named.scaling.T, strict=True))
    lines = []
    for cluster in describe_clusters(named.map, zones, named.read(files, options), named.sensors):
        traits = [
            f"{trait.feature} {scaling[trait.feature] @ [1, trait.mean]:.5g} ({trait.deviations:+.1f} sd)"
            for trait in cluster.traits[:3]
        ]
        lines.append((cluster.name, len(cluster.units), cluster.rows, ", ".join(traits)))
    print_table(("REGION", "UNITS", "ROWS", "SET APART BY"), lines)


@reads_recordings
def match(map_file: _MapFile, files: _Files, options: ReadOptions) -> None:
    """Print each row's unit, its distance from it and its region, as CSV."""
    import polars as pl

    from somwatch_service.cli.named_map import NamedMap
    from somwatch_service.spreadsheets import as_plain_text

    named = NamedMap.load(map_file)
    units, distances = named.map.match(named.read(files, replace(options, keep_untimed=True)))
    winners = pl.Series(units).replace(-1, None)
    regions = pl.Series([as_plain_text(str(label)) for label in named.unit_labels]).gather(winners)
    table = pl.DataFrame({"unit": winners, "distance": distances, "region": regions}, nan_to_null=True)
    sys.stdout.write(table.write_csv())


def _map_or_model(path: Path) -> "NamedMap | Model":
    from somwatch_service.cli.named_map import NamedMap

    try:
        return NamedMap.load(path)
    except ModelFileError as as_map:
        from somwatch import load

        try:
            return load(path)
        except ModelFileError as as_model:
            raise ModelFileError(f"{as_map}\nNor can it be read as a model: {as_model}") from None


@reads_recordings
def plot(
    source: Annotated[Path, typer.Argument(metavar="MAP", help="A map, or a monitoring model.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.png", help="PNG, SVG or PDF.")],
    options: ReadOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Rows for the hits, weights or path.")
    ] = None,
    kind: Annotated[Picture, typer.Option(help="Which picture.")] = Picture.umatrix,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this component plane.")
    ] = None,
) -> None:
    """Draw a map."""
    import numpy as np

    from somwatch.som import plots
    from somwatch_service.cli.named_map import NamedMap

    _picture_format(output)
    shown = _map_or_model(source)
    som, rows, winners = shown.map, None, None
    if files and isinstance(shown, NamedMap):
        rows = shown.read(files, options)
        winners = som.bmu(rows)
    elif files and not isinstance(shown, NamedMap):
        verdicts = shown.score(files, options)
        show_notes(verdicts.notes)
        winners = verdicts.bmu.astype(np.int64)
    match kind:
        case Picture.umatrix:
            figure = plots.plot_umatrix(som)
        case Picture.distances:
            figure = plots.plot_distances(som)
        case Picture.regions:
            figure = plots.plot_regions(som, shown.unit_labels)
        case Picture.weights:
            figure = plots.plot_weights(som, rows)
        case Picture.hits if winners is not None:
            figure = plots.plot_hits(som, np.bincount(winners[winners >= 0], minlength=som.lattice.size))
        case Picture.hits:
            figure = plots.plot_hits(som, shown.unit_hits)
        case Picture.components:
            names = column or shown.sensors
            if unknown := [name for name in names if name not in shown.sensors]:
                raise InputError(f"The map has no column {unknown[0]!r}.")
            figure = plots.plot_components(
                som, names, shown.unit_values[:, [*map(shown.sensors.index, names)]]
            )
        case Picture.path if winners is not None:
            figure = plots.plot_path(som, winners, shown.unit_labels)
        case _:
            raise InputError("A path needs a file whose rows it follows.")
    _save(figure, output)
