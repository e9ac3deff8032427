"""Which files are case files and ledgers. pytest asks this in every project, so it imports next to nothing."""

from pathlib import PurePath


def is_yaml_or_json(file: PurePath) -> bool:
    return file.suffix.lower() in (".yaml", ".yml", ".json")


def is_case_file(file: PurePath) -> bool:
    """Is it taken from a folder? Hidden files are not: editors and macOS leave those beside the real ones."""
    return is_yaml_or_json(file) and file.stem.lower().endswith(".rnn") and not file.name.startswith(".")


def is_ledger(file: PurePath) -> bool:
    """Does it excuse the cases in its folder?"""
    return file.name.lower() in ("known.yaml", "known.yml")
