"""Telling a model's file from a user's other files, without loading the engine."""

from pathlib import Path

from somwatch.errors import InputError


def is_model_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(12)
    return start.startswith(b"SOMWATCH") and start.endswith(b"\0")  # the format's version follows the name


def check_model_output(path: Path) -> None:
    """Refuse a place where a model cannot be written, or where it would destroy something else."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the model's file, such as {path / 'model.som'}.")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder for the model.")
    if path.is_file() and path.stat().st_size and not is_model_file(path):
        raise InputError(f"{path} exists and is not a model, so it is left alone. Give -o another name.")


def check_copy(model: Path, output: Path) -> None:
    """As `check_model_output`, for a changed copy of a model."""
    if output.resolve() == model.resolve():
        raise InputError("Write the candidate to another file, so that the current model stays as it is.")
    check_model_output(output)
