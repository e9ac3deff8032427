"""The largest input that is accepted. docs/cases.md lists these for users."""

FILE_BYTES = 16_000_000
NESTING = 32
VALUES_IN_FILE = 2_000_000  # after aliases are expanded
CASES = 100_000
COVERAGE_COMBINATIONS = 50_000_000  # (the number of values in the matrix) to the power of the strength
MISTAKES = 50  # that are listed at a time

LAYERS = 64
VOCABULARY = 1_000_000
STEPS = 100_000
PARAMETERS = 100_000_000
INPUT_VALUES = 50_000_000  # batch × steps × features
STATE_VALUES = 10_000_000  # batch × steps × units, summed over the layers, their directions and the head


def check(amount: int, limit: int, what: str, way_out: str) -> None:
    if amount > limit:
        raise ValueError(f"{amount:,} {what} is past the limit of {limit:,}; {way_out}")
