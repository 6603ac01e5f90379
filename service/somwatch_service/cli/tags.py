"""`somwatch tags`: a copy of a model that knows more machines' tags."""

from pathlib import Path
from typing import Annotated

import typer

from somwatch_service.cli.model_path import check_model_output
from somwatch_service.cli.reading import TAGS_HELP, parse_tags, show_notes


def register(app: typer.Typer) -> None:
    app.command()(tags)


def tags(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    mapping: Annotated[str, typer.Argument(metavar="TAGS", help=TAGS_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NEW", help="The model file to write.")],
) -> None:
    """Map more tags to assets and sensors, without training again."""
    from somwatch import load
    from somwatch.detection.remarks import tag_notes
    from somwatch_service.cli.model_report import print_tags

    check_model_output(output)
    mapped = load(model).with_tags(parse_tags(mapping))
    mapped.save(output)
    show_notes(tag_notes(mapped))
    print_tags(mapped)
    typer.echo(f"Wrote {output}")
